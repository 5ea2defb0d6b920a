#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Mutation testing: insert one bug at a time into a copy of kernel/proto/, and
# require the simulator's random runs, or one scenario, to detect it. Prints TAP.
# Usage: mutants.sh BUILD_DIRECTORY
set -euo pipefail

SEEDS=${SEEDS:-100000}
here=$(cd "$(dirname "$0")" && pwd)
original=$here/../../../kernel/proto
work=$(realpath -m "${1:?name a build directory}")/mutants
number=0
survivors=0
unset MAKEFLAGS MAKELEVEL MFLAGS

# mutant NAME FILE TEXT REPLACEMENT [SCENARIO]
# Replace the first TEXT in FILE, and expect SCENARIO (or a random run) to fail.
mutant() {
	local source output command=(faults --seeds "$SEEDS")

	[ $# = 4 ] || command=(scenarios "$5")
	number=$((number + 1))
	source=$(< "$original/$2")
	if [[ $source != *"$3"* ]]; then
		echo "Bail out! $2 no longer has: $3"
		exit 1
	fi
	printf '%s\n' "${source/"$3"/"$4"}" > "$work/proto/$2"
	make -s -C "$here" O="$work" KERNEL_DIR="$work" "$work/rdgram-sim"
	if output=$("$work/rdgram-sim" "${command[@]}"); then
		echo "not ok $number - $1"
		survivors=$((survivors + 1))
	else
		sed -n '/^#/p' <<< "$output"
		echo "ok $number - $1"
	fi
	cp "$original/$2" "$work/proto/"
}

rm -rf "$work"
mkdir -p "$work"
cp -r "$original" "$work/"

mutant any_seq_is_accepted reassemble.c \
	'== flow->delivered_seq + flow->partial_len)' \
	'<= flow->delivered_seq + flow->partial_len)'
mutant old_generation_is_restarted reassemble.c \
	$'< flow->generation)\n\t\treturn 0;\n\tif (generation > ' '!= '
mutant no_resend_after_failover txflow.c \
	$'rdg_env_now_ns());\n\trdg_txflow_seek(flow, 0);' 'rdg_env_now_ns());'
mutant resend_to_restarted_peer txflow.c \
	'flow->snd_max > flow->completed_seq || ' ''
mutant granted_window_is_not_announced reassemble.c \
	$'&parser.completed);\n\trdg_rxflow_schedule_ack(flow, true);' '&parser.completed);'
mutant refusal_is_not_final reassemble.c \
	'flow->refusal_flags || flow->released' 'flow->released'
mutant last_credit_is_not_reserved transmit.c \
	'reserved = !get_pending_credits(conn);' 'reserved = 0;'
mutant credit_is_granted_twice transmit.c \
	'conn->rx_granted = conn->rx_posted;' \
	'conn->rx_granted += !!get_pending_credits(conn);'
mutant short_credit_is_treated_as_long transmit.c \
	' && !conn->has_ungranted_short' ''
mutant read_wakes_no_flow rx_queue.c \
	$'-= truesize;\n\tserve_waiters(rx_queue);' '-= truesize;'
mutant queue_has_no_limit rx_queue.c \
	' && truesize <= get_free_space(rx_queue)' ''
mutant partial_datagram_leaks rxflow.c \
	$'\trdg_rxflow_drop_partial(flow);\n\tlist_del_init' \
	$'\tflow->msg = NULL;\n\tflow->partial_len = 0;\n\tlist_del_init'
mutant status_is_not_resent flow_queue.c \
	'list_splice_tail_init(&from->ack_sent, &from->ack_pending);' \
	'list_for_each_entry_safe(flow, next, &from->ack_sent, node) {
		flow->flow_queue = to;
		list_move_tail(&flow->node, &to->ack_sent);
	}'
mutant duplicate_atomic_is_applied op_target.c \
	'request->kind != RDG_OP_READ &&' 'request->kind == RDG_OP_WRITE &&'
mutant duplicate_read_copies_nothing op_target.c \
	'request->kind != RDG_OP_READ &&' ''
mutant old_connection_keeps_writing op_target.c \
	'rdg_conn_close(slot->conn, ECONNRESET);' 'slot->is_cached = false;'
mutant operation_completes_with_a_valid_key op_initiator.c \
	'chunk->mr_registered || chunk->conn ||' 'chunk->conn ||'
mutant operation_kinds_are_reordered op_initiator.c \
	'|| has_other_kind ||' '|| (has_other_kind && false) ||'
mutant atomic_goes_to_restarted_peer txflow.c \
	'(op && op->issued_bytes)' '(op && false)'
mutant datagram_overtakes_its_operation packetize.c \
	'msg->waits_for_op || ' ''
mutant partly_sent_datagram_is_dropped deadline.c \
	'seq < flow->snd_max' 'seq < flow->snd_nxt'
mutant closed_connection_stays_scheduled conn.c \
	'rdg_sched_deactivate(conn, true);' 'rdg_sched_deactivate(conn, false);'

# Outages, and the floating address.
mutant dormant_association_is_discarded assoc.c \
	'set_dormant(assoc, true);' 'rdg_assoc_reset(assoc);'
mutant socket_timeout_is_ignored txflow.c \
	'(flow->options.timeout_ms ?: default_ms) * RDG_MS' 'default_ms * RDG_MS'
mutant timeout_has_no_grace txflow.c \
	'expiry_ns += RDG_TIMEOUT_GRACE_NS;' ''
mutant abandoned_handshake_is_a_restart assoc.c \
	'bool confirmed = assoc->session.is_confirmed;' 'bool confirmed = true;'
mutant suspended_host_keeps_receiving assoc.c \
	$'if (suspended)\n\t\trdg_assoc_close_conns(assoc, 0);\n\telse' 'if (!suspended)'
mutant other_rail_overrides_the_new_owner handshake.c \
	'assoc->session.peer_nonce && first_rail' 'false'
mutant idle_follower_skips_the_first_rail rail.c \
	'return rail == assoc->paths.rails;' \
	'return rail == assoc->paths.rails && rdg_assoc_is_in_use(assoc);' \
	idle_sender_finds_the_new_owner
mutant rails_race_after_an_idle_period txflow.c \
	'rdg_rails_delay_secondary(assoc, now_ns);' '(void)now_ns;' \
	sender_with_no_connection_tries_the_address_first
mutant partly_sent_datagram_moves txflow.c \
	'has_started_msgs(flow) || !list_empty' '!list_empty'
mutant smaller_mtu_is_ignored handshake.c \
	'rail->max_mtu = max_mtu;' ''
mutant setup_counts_towards_the_handshake conn.c \
	$'(!rdg_conn_is_in_setup(conn) &&\n\t\t ' '(' delayed_setup_is_not_repeated

# Limits.
mutant allocated_memory_wakes_no_flow rx_queue.c \
	$'msg = NULL;\n\t\twake_waiter(resv);' 'msg = NULL;'
mutant memory_waiter_loses_its_reservation rx_queue.c \
	'resv->reserved_bytes += oversize ? 0 : truesize;' ''
mutant expired_generation_is_accepted rxflow.c \
	'generation > assoc->slots.expired_generation' 'generation'
mutant slot_in_use_is_freed slots.c \
	'(wire->in_use[i / 8] & BIT(i % 8)) ||' ''
mutant waiting_datagrams_change_user rxflow.c \
	'rx_queue->owner_uid == flow->owner_uid' 'true'
mutant orphaned_generation_continues txflow.c \
	'if (flow->orphaned)' 'if (false)' port_rebound_in_an_outage_receives_later_datagrams
mutant read_only_flag_is_ignored op_initiator.c \
	'status = RDG_OP_STATUS_READ_ONLY;' 'status = RDG_OP_STATUS_NO_REGION;'
mutant scan_has_no_budget assoc.c \
	'budget = RDG_WORK_BUDGET' 'budget = U32_MAX' many_flows_are_visited_in_batches
mutant resume_has_no_budget rxflow.c \
	'budget = RDG_WORK_BUDGET' 'budget = U32_MAX' many_flows_are_visited_in_batches

# Groups.
mutant reset_records_no_gap subscription.c \
	$'= 0;\n\t\trecord_gap(subscription);' '= 0;'
mutant loss_is_not_counted subscriber.c \
	'error != ETIME' 'false'
mutant unreachable_subscriber_is_not_expelled subscriber.c \
	'expel_subscriber(flow->assoc, flow->options.group_handle);' \
	'expel_subscriber(flow->assoc, 0);'
mutant outage_counts_as_a_blocked_group txflow.c \
	'max(rdg_subscriber_get_progress_ns' 'min(rdg_subscriber_get_progress_ns'
mutant scheduler_wait_counts_as_blocked packetize.c \
	'rdg_subscriber_record_progress(flow);' '' rate_limited_publisher_expels_no_subscriber
mutant member_is_dropped_early fanout.c \
	'member->blocking_since_ns >= timeout_ns' 'member->blocking_since_ns >= timeout_ns / 2'
mutant member_gets_two_oversize_datagrams rx_queue.c \
	'rx_queue->used_bytes + rx_queue->forwarded_bytes <= get_limit' \
	'rx_queue->forwarded_bytes <= get_limit'
mutant fanout_has_no_budget fanout.c \
	'budget = RDG_WORK_BUDGET; budget; ' 'budget = U32_MAX; budget; '
mutant join_is_not_retried assoc.c \
	'rdg_groups_tick(assoc, now_ns);' ''
mutant blocked_group_is_not_reviewed rxflow.c \
	'rdg_subscription_arm_timeout_check(flow);' '(void)flow;' \
	slow_member_is_dropped_and_others_miss_nothing
mutant group_message_survives_a_reset txflow.c \
	'flow->nr_msgs && is_group_control_flow' 'false && is_group_control_flow' \
	join_ignores_a_reply_from_before_a_reset
mutant every_attempt_is_admitted admission.c \
	'!rdg_is_within_fair_share(' 'false && rdg_is_within_fair_share(' \
	reconnect_overtakes_first_contacts
mutant attempt_in_setup_is_repeated rail.c \
	' || rdg_conn_is_in_setup(conn)' '' delayed_setup_is_not_repeated
mutant backlog_does_not_extend_admission admission.c \
	'attempt->has_timed_out = true;' '' slow_listener_paces_first_contacts
mutant queued_request_is_repeated rail.c \
	'conn->is_queued_at_peer' 'false' all_nodes_contact_one
mutant unsent_request_collides handshake.c \
	' && conn->connect_sent &&' ' &&' simultaneous_contacts_are_not_repeated
mutant lone_class_has_short_frames transmit.c \
	' && !conn->sched.is_unconstrained' '' class_has_long_frames_unless_it_competes

echo "1..$number"
[ $survivors = 0 ]
