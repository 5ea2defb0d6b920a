/* SPDX-License-Identifier: GPL-2.0 */
/* The tracepoints, which appear under events/rdgram/ in tracefs. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rdgram

#if !defined(RDG_BASE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RDG_BASE_TRACE_H

#include <linux/tracepoint.h>

#include "base/addr.h"
#include "proto/assoc.h"

TRACE_DEFINE_ENUM(RDG_CONN_NEW);
TRACE_DEFINE_ENUM(RDG_CONN_CONNECTING);
TRACE_DEFINE_ENUM(RDG_CONN_ACCEPTING);
TRACE_DEFINE_ENUM(RDG_CONN_UP);
TRACE_DEFINE_ENUM(RDG_CONN_SILENT);
TRACE_DEFINE_ENUM(RDG_CONN_CLOSED);
TRACE_DEFINE_ENUM(RDG_PEER_UP);
TRACE_DEFINE_ENUM(RDG_PEER_DOWN);
TRACE_DEFINE_ENUM(RDG_PEER_RESTARTED);

#define show_conn_state(state) __print_symbolic(state,				\
	{ RDG_CONN_NEW, "new" }, { RDG_CONN_CONNECTING, "dialing" },		\
	{ RDG_CONN_ACCEPTING, "accepting" }, { RDG_CONN_UP, "up" },		\
	{ RDG_CONN_SILENT, "silent" }, { RDG_CONN_CLOSED, "closed" })

#define show_peer_event(event) __print_symbolic(event,				\
	{ RDG_PEER_UP, "up" }, { RDG_PEER_DOWN, "down" },			\
	{ RDG_PEER_RESTARTED, "restarted" })

TRACE_EVENT(rdgram_conn_state,
	    TP_PROTO(const struct rdg_conn *conn, enum rdg_conn_state from, int error),
	    TP_ARGS(conn, from, error),
	    TP_STRUCT__entry(__array(u8, local, 16)
			     __array(u8, remote, 16)
			     __field(u32, from)
			     __field(u32, to)
			     __field(int, cause)),
	    TP_fast_assign(memcpy(__entry->local, &conn->rail->local, 16);
			   memcpy(__entry->remote, &conn->rail->remote, 16);
			   __entry->from = from;
			   __entry->to = conn->state;
			   __entry->cause = error;),
	    TP_printk("local=%pI6c remote=%pI6c from=%s to=%s cause=%d", __entry->local,
		      __entry->remote, show_conn_state(__entry->from),
		      show_conn_state(__entry->to), __entry->cause)
);

TRACE_EVENT(rdgram_peer_event,
	    TP_PROTO(const struct rdg_addr *remote, enum rdg_peer_event event),
	    TP_ARGS(remote, event),
	    TP_STRUCT__entry(__array(u8, remote, 16)
			     __field(u32, event)),
	    TP_fast_assign(memcpy(__entry->remote, &remote->ip, 16);
			   __entry->event = event;),
	    TP_printk("remote=%pI6c event=%s", __entry->remote, show_peer_event(__entry->event))
);

DECLARE_EVENT_CLASS(rdgram_frame,
		    TP_PROTO(const struct rdg_conn *conn, u32 len),
		    TP_ARGS(conn, len),
		    TP_STRUCT__entry(__array(u8, remote, 16)
				     __field(u32, len)
				     __field(u32, credits)
				     __field(u32, inflight)),
		    TP_fast_assign(memcpy(__entry->remote, &conn->rail->remote, 16);
				   __entry->len = len;
				   __entry->credits = conn->tx_credits;
				   __entry->inflight = conn->tx_inflight;),
		    TP_printk("remote=%pI6c len=%u credits=%u inflight=%u", __entry->remote,
			      __entry->len, __entry->credits, __entry->inflight)
);

DEFINE_EVENT(rdgram_frame, rdgram_frame_send,
	     TP_PROTO(const struct rdg_conn *conn, u32 len),
	     TP_ARGS(conn, len)
);

DEFINE_EVENT(rdgram_frame, rdgram_frame_receive,
	     TP_PROTO(const struct rdg_conn *conn, u32 len),
	     TP_ARGS(conn, len)
);

TRACE_EVENT(rdgram_failover,
	    TP_PROTO(const struct rdg_conn *conn),
	    TP_ARGS(conn),
	    TP_STRUCT__entry(__array(u8, local, 16)
			     __array(u8, remote, 16)
			     __field(u32, state)
			     __field(u32, flows)),
	    TP_fast_assign(memcpy(__entry->local, &conn->rail->local, 16);
			   memcpy(__entry->remote, &conn->rail->remote, 16);
			   __entry->state = conn->state;
			   __entry->flows = conn->flow_queue.nr_sending;),
	    TP_printk("local=%pI6c remote=%pI6c state=%s flows=%u", __entry->local,
		      __entry->remote, show_conn_state(__entry->state), __entry->flows)
);

DECLARE_EVENT_CLASS(rdgram_flow,
		    TP_PROTO(const struct rdg_txflow *flow, u64 bytes),
		    TP_ARGS(flow, bytes),
		    TP_STRUCT__entry(__array(u8, remote, 16)
				     __field(u16, port)
				     __field(u16, remote_port)
				     __field(u32, epoch)
				     __field(u64, bytes)
				     __field(u64, completed_seq)
				     __field(u64, snd_nxt)
				     __field(u64, window_end)),
		    TP_fast_assign(memcpy(__entry->remote, &flow->assoc->paths.rails[0].remote, 16);
				   __entry->port = ntohs(flow->src_port);
				   __entry->remote_port = ntohs(flow->dst_port);
				   __entry->epoch = flow->epoch;
				   __entry->bytes = bytes;
				   __entry->completed_seq = flow->completed_seq;
				   __entry->snd_nxt = flow->snd_nxt;
				   __entry->window_end = flow->window_end;),
		    TP_printk("port=%u remote=[%pI6c]:%u bytes=%llu epoch=%u completed_seq=%llu snd_nxt=%llu window_end=%llu",
			      __entry->port, __entry->remote, __entry->remote_port, __entry->bytes,
			      __entry->epoch, __entry->completed_seq, __entry->snd_nxt,
			      __entry->window_end)
);

DEFINE_EVENT(rdgram_flow, rdgram_ack,
	     TP_PROTO(const struct rdg_txflow *flow, u64 bytes),
	     TP_ARGS(flow, bytes)
);

DEFINE_EVENT(rdgram_flow, rdgram_retransmit,
	     TP_PROTO(const struct rdg_txflow *flow, u64 bytes),
	     TP_ARGS(flow, bytes)
);

DEFINE_EVENT(rdgram_flow, rdgram_window_stall,
	     TP_PROTO(const struct rdg_txflow *flow, u64 bytes),
	     TP_ARGS(flow, bytes)
);

DECLARE_EVENT_CLASS(rdgram_datagram,
		    TP_PROTO(__be16 port, const struct rdg_addr *remote, u32 len, int error),
		    TP_ARGS(port, remote, len, error),
		    TP_STRUCT__entry(__array(u8, remote, 16)
				     __field(u16, port)
				     __field(u16, remote_port)
				     __field(u32, len)
				     __field(int, cause)),
		    TP_fast_assign(memcpy(__entry->remote, &remote->ip, 16);
				   __entry->port = ntohs(port);
				   __entry->remote_port = ntohs(remote->port);
				   __entry->len = len;
				   __entry->cause = error;),
		    TP_printk("port=%u remote=[%pI6c]:%u len=%u cause=%d", __entry->port,
			      __entry->remote, __entry->remote_port, __entry->len, __entry->cause)
);

DEFINE_EVENT(rdgram_datagram, rdgram_send,
	     TP_PROTO(__be16 port, const struct rdg_addr *remote, u32 len, int error),
	     TP_ARGS(port, remote, len, error)
);

DEFINE_EVENT(rdgram_datagram, rdgram_deliver,
	     TP_PROTO(__be16 port, const struct rdg_addr *remote, u32 len, int error),
	     TP_ARGS(port, remote, len, error)
);

DEFINE_EVENT(rdgram_datagram, rdgram_fail,
	     TP_PROTO(__be16 port, const struct rdg_addr *remote, u32 len, int error),
	     TP_ARGS(port, remote, len, error)
);

TRACE_EVENT(rdgram_linger_discard,
	    TP_PROTO(__be16 port, u64 datagrams),
	    TP_ARGS(port, datagrams),
	    TP_STRUCT__entry(__field(u16, port)
			     __field(u64, datagrams)),
	    TP_fast_assign(__entry->port = ntohs(port);
			   __entry->datagrams = datagrams;),
	    TP_printk("port=%u datagrams=%llu", __entry->port, __entry->datagrams)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH base
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
