// SPDX-License-Identifier: GPL-2.0
/* The tracepoints' definitions, and the hooks by which the protocol fires them. */
#include "proto/env.h"

#define CREATE_TRACE_POINTS
#include "base/trace.h"

void rdg_env_trace_flow(const struct rdg_txflow *flow, enum rdg_flow_event event, u64 bytes)
{
	switch (event) {
	case RDG_FLOW_ACK:
		trace_rdgram_ack(flow, bytes);
		break;
	case RDG_FLOW_RETRANSMIT:
		trace_rdgram_retransmit(flow, bytes);
		break;
	case RDG_FLOW_WINDOW_STALL:
		trace_rdgram_window_stall(flow, bytes);
		break;
	}
}

void rdg_env_trace_failover(const struct rdg_conn *conn)
{
	trace_rdgram_failover(conn);
}
