// SPDX-License-Identifier: GPL-2.0
/* The target's side of a remote memory operation: access checks, atomics, and loopback copies. */
#include <linux/highmem.h>

#include "base/stats.h"
#include "memory/region.h"
#include "peer/transport.h"
#include "proto/env.h"

static bool is_peer_allowed(const struct rdg_region *region, const struct rdg_peer *peer)
{
	if (ipv6_addr_any(&region->allowed_host.ip))
		return true;
	return rdg_addr_is_same_host(&region->allowed_host,
				     peer->assoc.is_loopback ? &peer->local : &peer->remote);
}

/*
 * Bind a use-once region to the first operation that accesses it, so that the further chunks
 * and retransmissions of that operation succeed. Return false for any other operation.
 */
static bool acquire_use_once(struct rdg_region *region, const struct rdg_peer *peer, u64 op_id)
{
	bool is_consumer;

	if (!region->use_once)
		return true;
	spin_lock_bh(&region->set->lock);
	if (!region->consumer_handle) {
		region->consumer_handle = peer->assoc.handle;
		region->consumer_op_id = op_id;
	}
	is_consumer = region->consumer_handle == peer->assoc.handle &&
		      region->consumer_op_id == op_id;
	spin_unlock_bh(&region->set->lock);
	return is_consumer;
}

/* Check the initiator's address and the validity of @request, and acquire a use-once region. */
static enum rdg_op_status authorize_request(struct rdg_region *region, const struct rdg_peer *peer,
					    const struct rdg_op_request *request)
{
	const struct rdg_pins *pins = region->pins;
	struct rdg_region_attrs attrs = {
		.len = pins->len,
		.page_offset = pins->pages[0].bv_offset,
		.is_read_only = pins->usage == RDG_PINS_READ_ONLY_REGION,
	};
	enum rdg_op_status status;

	if (!is_peer_allowed(region, peer))
		return RDG_OP_STATUS_NO_REGION;
	status = rdg_region_check_request(&attrs, request);
	if (status != RDG_OP_STATUS_OK)
		return status;
	if (!acquire_use_once(region, peer, request->id))
		return RDG_OP_STATUS_NO_REGION;
	return RDG_OP_STATUS_OK;
}

/*
 * Apply @request and return the previous value. It uses a CPU atomic, so the process that
 * registered @region may operate on the same word concurrently.
 */
static u64 apply_atomic(struct rdg_region *region, const struct rdg_op_request *request)
{
	struct bio_vec fragment = rdg_pins_get_fragment(region->pins, request->offset, sizeof(u64));
	atomic64_t *word = bvec_kmap_local(&fragment);
	s64 old = atomic64_read(word);

	while (!atomic64_try_cmpxchg(word, &old, rdg_atomic_compute_result(request, old)))
		;
	kunmap_local(word);
	return old;
}

/*
 * Look up the region, authorize @request, and set @status. An atomic is executed here and sets
 * @value. For a valid read or write, return the region, which the caller must release with
 * rdg_region_put(). Otherwise the request is complete, and the result is NULL.
 */
static struct rdg_region *start_request(struct rdg_peer *peer, const struct rdg_op_request *request,
					enum rdg_op_status *status, u64 *value)
{
	struct rdg_region *region = rdg_region_get(peer->net, request->cookie);

	*status = region ? authorize_request(region, peer, request) : RDG_OP_STATUS_NO_REGION;
	if (*status != RDG_OP_STATUS_OK)
		rdg_stat_inc(RDG_STAT_ACCESS_REFUSED);
	else if (rdg_op_is_atomic(request->kind))
		*value = apply_atomic(region, request);
	else
		return region;
	if (region)
		rdg_region_put(region);
	return NULL;
}

int rdg_env_execute_request(struct rdg_conn *conn, u32 channel,
			    const struct rdg_op_request *request,
			    const struct rdg_rdma_segment *segment, u64 *value)
{
	struct rdg_peer *peer = rdg_assoc_to_peer(conn->assoc);
	enum rdg_op_status status;
	struct rdg_region *region = start_request(peer, request, &status, value);
	int err;

	if (!region)
		return status;
	err = rdg_conn_get_transport(conn)->queue_transfer(conn, channel, region, request, segment);
	if (err) {
		rdg_region_put(region);
		return err;
	}
	return RDG_OP_STATUS_PENDING;
}

/* Copy the length of the shorter fragment, and return that length. The two may overlap. */
static u32 copy_fragment(struct bio_vec *to, struct bio_vec *from)
{
	u32 len = min(to->bv_len, from->bv_len);
	void *sink = bvec_kmap_local(to);
	void *source = bvec_kmap_local(from);

	memmove(sink, source, len);
	kunmap_local(source);
	kunmap_local(sink);
	flush_dcache_folio(page_folio(to->bv_page));
	return len;
}

/**
 * rdg_region_access_loopback() - Execute a whole operation whose target is in this host.
 * @peer: The initiator's loopback peer.
 * @request: The operation.
 * @local_pins: The initiator's memory, for a read or write.
 * @value: Receives the previous value, for an atomic.
 *
 * Context: May sleep. The CPU copies the data, since no device is involved.
 * Return: The operation's status.
 */
enum rdg_op_status rdg_region_access_loopback(struct rdg_peer *peer,
					      const struct rdg_op_request *request,
					      struct rdg_pins *local_pins, u64 *value)
{
	enum rdg_op_status status;
	struct rdg_region *region = start_request(peer, request, &status, value);
	u64 offset = 0;

	if (!region)
		return status;
	while (offset < request->len) {
		struct bio_vec local = rdg_pins_get_fragment(local_pins, offset,
							     request->len - offset);
		struct bio_vec target = rdg_pins_get_fragment(region->pins,
							      request->offset + offset,
							      local.bv_len);

		if (request->kind == RDG_OP_READ)
			offset += copy_fragment(&local, &target);
		else
			offset += copy_fragment(&target, &local);
		cond_resched();
	}
	rdg_stat_add(RDG_STAT_COPIED_BYTES, offset);
	rdg_region_put(region);
	return status;
}
