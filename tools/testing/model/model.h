/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A single-threaded model of a cluster, on which kernel/proto/ runs unchanged. It implements the
 * protocol's environment hooks, the RDMA fabric below them and the applications above them.
 *
 * The checkers verify the protocol's guarantees during the run. On a violation they call
 * model_fail(), which each test program defines.
 */
#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#include "event.h"
#include "proto/admission.h"
#include "proto/env.h"

#define KIB		1024U
#define MIB		(1024 * KIB)
#define GBIT		1000000000ULL
#define MAX_FRAME	MIB
#define MAX_RECEIVERS	4
#define UNLIMITED	(~0ULL)
/* The index of the port that holds the floating address, in each node. */
#define FLOATING_PORT	RDG_MAX_ADDRS
#define MAX_PATH_MTU	5
/* As on the lab's adapter, for each of the job types. */
#define COMMANDS_PER_JOB	3

struct config {
	u32 node_count;
	u32 rail_count;
	bool one_subnet;	/* all ports are in one subnet */
	bool routed;		/* all ports reach each other, but share no subnet */
	u64 bandwidth_bps;	/* per port */
	u64 delay_ns;		/* one-way propagation delay */
	u64 cm_delay_ns;	/* added to each connection manager message */
	u64 command_ns;		/* duration of each control command of a device */
	u64 retry_timeout_ns;	/* until the device retransmits a lost packet */
	u32 max_retries;	/* before the device fails the connection */
	u64 wakeup_ns;		/* latency of waking an application or worker */
	u64 max_teardown_ns;	/* from closing a connection until its DMA stops */
	u32 frame_bytes;
	u32 sndbuf;
	u32 rcvbuf;
	struct rdg_tunables tunables;
	bool trace;
	bool verify_errors;	/* enables error_checker.c */
};

/* Injected faults. Members without a unit, except @mtu, are probabilities per thousand. */
struct fault_rates {
	u32 packet_loss;
	u32 alloc_failure;
	u32 event_delay;		/* a completion, kick or timer is delayed */
	u64 max_event_delay_ns;
	u64 timer_granularity_ns;	/* if set, timers expire only at multiples of it */
	u32 short_copy;			/* less payload is copied than fits in the frame */
	u32 invalid_request;		/* an application submits an invalid operation */
	u32 mtu;			/* if set, every longer packet is dropped */
	u64 max_setup_delay_ns;		/* before a connection request is sent */
	u32 setup_failure;		/* connection setup fails after that delay */
};

/* A byte count and its high-water mark. */
struct gauge {
	u64 value;
	u64 peak;
};

/* A memory limit that several sockets share. */
struct cgroup {
	u64 limit;	/* 0 for none */
	struct gauge usage;
};

enum job_type {
	JOB_CREATE,	/* create the CQ and the QP, and initialize the QP */
	JOB_CONNECT,	/* move the QP through INIT and RTR to RTS */
	JOB_DESTROY,	/* move the QP to ERR, and destroy it and the CQ */
};

/* A sequence of control commands. It is freed after the last one, or if cancelled as it waits. */
struct device_job {
	struct list_head node;
	enum job_type type;
	u32 command_count;	/* not yet completed */
	bool is_waiting;
	struct qp *qp;		/* the argument of @handler, or NULL for no call */
	void (*handler)(struct qp *qp);
};

struct device {
	struct list_head running_jobs;	/* the first one's command is being executed */
	struct list_head waiting_jobs;	/* creations above RDG_MAX_CONCURRENT_SETUPS */
	u32 creation_count;		/* in @running_jobs */
	u64 command_ns;
	struct event command_event;
};

struct port {
	struct node *node;
	struct device own_device;
	struct device *device;	/* @own_device, unless a scenario shares another */
	struct rdg_ip ip;
	bool is_down;	/* silently drops all packets */
	struct rdg_port_sched sched;
	u64 tx_idle_at_ns;
	u64 rx_idle_at_ns;
	u64 tx_bytes;
};

enum node_state {
	NODE_UP,
	NODE_UNLOADED,	/* the module is unloaded; rejects connections */
	NODE_CRASHED,	/* drops all packets */
	NODE_MOCK,	/* driven by a test; its traffic is not verified */
};

/* One simulated machine. */
struct node {
	u32 id;
	enum node_state state;
	u32 partition;			/* only nodes in the same partition can communicate */
	bool denies_connections;	/* rejects every request as denied */
	u32 frame_bytes;
	struct port ports[FLOATING_PORT + 1];
	u32 nr_ports;			/* the number advertised to peers */
	struct rdg_classes classes;
	u8 path_mtu;
	bool has_floating_address;	/* configured here, but not necessarily reachable */
	u64 floating_gained_at_ns;
	struct peer **peers;		/* by node ID, then those for the floating address */
	struct cgroup cgroup;
	struct node_groups *groups;			/* NULL until the node uses a group */
	struct receiver *receivers[MAX_RECEIVERS];	/* by port */
	struct sender **senders;			/* by port */
	u32 nr_senders;

	struct gauge state_bytes;	/* associations, connections and flows */
	struct gauge buffer_bytes;	/* posted for receiving */
	struct gauge queue_bytes;	/* datagrams that are arriving or unread */
	u32 max_rxflows;		/* limit per peer */
	u32 rxflow_count;
	u64 rxflow_refused_at_ns;
	u32 max_dormant;
	u32 dormant_count;
	struct event evict_event;
	struct rdg_admission admission;
	struct rdg_connect_queue connect_queue;
	u64 connect_count;		/* admitted attempts */
	u64 frame_count;
};

/* A node's association with one remote address. */
struct peer {
	struct rdg_assoc assoc;
	struct node *node;
	struct node *remote;	/* for the floating address, the node that last connected */
	u32 index;		/* in @node->peers */
	struct flow *control_flow;
	bool watched;
	/* Reset by peer_lock(), and valid until peer_unlock(). */
	u32 transmit_pass_count;
	u64 nonce_before;
	u64 peer_nonce_before;
	bool is_denied;
	struct event timer;
	struct event kick;
	enum rdg_peer_event last_event;
	u32 restart_count;
	u32 refcount;
	u32 draining_count;	/* closed connections with RDMA READs in flight */
	bool is_destroyed;
};

enum packet_type {
	PACKET_FRAME,
	PACKET_REQUEST,
	PACKET_ACCEPT,
	PACKET_REJECT,
	PACKET_DISCONNECT,
	PACKET_RDMA_READ,
	PACKET_RDMA_WRITE,
	/* Completions. */
	PACKET_SEND_COMPLETION,
	PACKET_READ_COMPLETION,
	PACKET_INVALIDATE_COMPLETION,
};

/* A packet on the fabric, or a completion. */
struct packet {
	struct list_head node;
	u64 due_ns;
	enum packet_type type;
	u32 sched_bytes;	/* for a frame, reported back in its send completion */
	u32 len;
	u8 bytes[] __aligned(8);
};

/* A FIFO of packets. @event expires at the first packet's @due_ns. */
struct packet_queue {
	struct list_head packets;
	struct event event;
};

/*
 * A queue pair: one end of a reliable connection. After it closes, it is freed once @send_queue
 * has drained and @rdma has been torn down.
 */
struct qp {
	struct rdg_conn conn;
	struct peer *peer;		/* NULL once closed */
	struct qp *remote;
	struct port *from;
	struct port *to;
	struct packet_queue send_queue;
	struct packet_queue receive_queue;
	struct packet_queue completion_queue;
	u32 posted_count;
	u32 consumed_count;
	u8 is_long[RDG_MAX_CREDITS / 8];	/* bitmap of long buffers, by ring index */
	u32 retry_count;
	u8 path_mtu;
	struct rdg_attempt attempt;
	struct event admission_timer;
	struct event setup_event;	/* starts the setup of an admitted attempt */
	u64 setup_delay_ns;		/* injected between admission and @setup_event */
	struct device_job *job;		/* the job that the connection waits for, or NULL */
	bool hello_sent;
	bool suppress_disconnect;	/* the node crashed, or the retries ran out */
	bool failed;			/* a post failed; sends no more frames, and will close */
	bool drained;			/* qp_free() has been called */
	struct rdma_context *rdma;
	struct mock_peer *mock_peer;	/* if set, receives packets instead of the fabric */
};

/*
 * The receive side of a socket. Flows and datagrams hold references to it, so it may be freed some
 * time after it is closed.
 */
struct sim_socket {
	struct rdg_rx_queue rx_queue;
	struct node *node;
	struct receiver *receiver;		/* NULL for the kernel's own sockets */
	struct subscription *subscription;	/* if it is a subscription's receive queue */
	struct cgroup *cgroup;			/* or NULL */
	struct event alloc_event;		/* retries a failed datagram allocation */
	u64 alloc_retry_ns;			/* current backoff of @alloc_event */
	u32 refcount;
	u64 charged_bytes;			/* total truesize of its datagrams */
	u32 max_limit;				/* the largest buffer size that it has had */
	u32 max_truesize;			/* of any one datagram so far */
};

/* A sending flow of a sender, of a publisher, or for group control messages. */
struct flow {
	struct rdg_txflow tx;
	struct peer *peer;
	u64 opened_at_ns;
	bool is_cancelling;
	void (*handle_completed)(struct flow *flow, struct list_head *msgs, int error);
	void (*handle_released)(struct flow *flow);
	void *owner;
	struct list_head node;	/* for the owner's use */
	u32 pending_count;	/* for the owner's use */
};

/* An application that reads from one port. */
struct receiver {
	struct node *node;
	struct sim_socket *socket;	/* NULL while the socket is closed */
	struct event read_event;
	int rcvbuf;
	u64 interval_ns;		/* processing time per datagram */
	bool stopped;
	bool is_refusing;		/* like a socket that is connected to another peer */
	bool in_cgroup;			/* takes effect at the next open */
	u32 uid;			/* takes effect at the next open */
	u64 uid_changed_at_ns;
	u64 available_since_ns;		/* when it last opened or stopped refusing */
	u64 datagram_count;		/* read so far */
	u64 bytes;
};

/* The result of a datagram, as reported to its sender. */
enum outcome {
	OUTCOME_PENDING,
	OUTCOME_DELIVERED,
	OUTCOME_UNDELIVERED,
	OUTCOME_UNKNOWN,
};

/* The expected properties and the result of one datagram. */
struct delivery_record {
	u64 sent_at_ns;
	u64 deadline_ns;
	u32 len;
	u32 former_owners;		/* bitmap of nodes that must not receive it */
	u32 assoc_handle;		/* of the association that received it */
	u8 outcome;			/* enum outcome */
	bool arrived;
	bool has_cookie_header;
	const struct operation *operation;	/* that must succeed first, or NULL */
};

/* Tracks every datagram of one sender. Datagrams are numbered from 0, in sending order. */
struct delivery_checker {
	struct delivery_record *records;	/* by datagram number */
	u32 sent_count;
	u32 completed_count;
	u32 oldest_pending;		/* number of the oldest uncompleted datagram */
	u32 arrived_count;
	u32 failed_count;
	u32 next_number;		/* the lowest number that may still arrive */
	int last_error;
	bool outcome_unknown;		/* a datagram that failed may still arrive */
	u64 bytes;			/* total length of the datagrams that arrived */
	u64 busy_since_ns;		/* time of the last send with nothing outstanding */
	u64 max_latency_ns;
	u64 last_arrival_at_ns;
	u64 max_stall_ns;		/* longest time with data outstanding and no arrival */
	/* Datagrams numbered below @end were waiting for a socket of @uid when it closed. */
	struct {
		u32 end;
		u32 uid;
		u64 generation;
		u64 nonce;
	} orphans;
};

/* An application that writes from one socket to one destination port. */
struct sender {
	struct node *node;
	struct node *to;
	u16 port;
	u16 to_port;
	struct flow *flow;	/* or NULL */
	struct event write_event;
	struct delivery_checker checker;
	u64 remaining_count;	/* datagrams still to write, or UNLIMITED */
	u32 min_len;
	u32 max_len;
	u64 interval_ns;
	u32 sndbuf;
	u32 timeout_ms;
	u32 operation_rate;	/* datagrams per thousand that carry an RDMA operation */
	u32 cell_bytes;
	struct region *region;
	bool continue_on_op_error;
	bool to_floating;	/* sends to the floating address; @to is its owner */
	bool from_floating;	/* sends from that address while @node has it */
	bool is_moving;		/* its flow is moving to another association */
	u32 moving_count;	/* datagrams not yet requeued on the new flow */
	u64 deadline_ns;	/* relative to each write, or 0 for none */
	bool random_deadlines;	/* each deadline is random up to @deadline_ns, or absent */
	struct rdg_rate_control rate_control;
	struct event rate_control_event;
	u8 forbidden_classes;	/* bitmap of classes that @rate_control must not select */
	u32 class_change_count;	/* changes made by @rate_control */
	u64 reopen_at_ns;
	bool closing;		/* waiting for the closed socket's flow to be released */
};

/* A datagram. Its payload is not stored; see payload.c. */
struct datagram {
	struct rdg_msg msg;
	struct sim_socket *socket;	/* the socket that it is charged to, or NULL */
	struct cgroup *cgroup;
	u32 cgroup_bytes;
	struct peer *peer;		/* source of a control message; holds a reference */
	u32 reset_count;		/* of @peer, when the message arrived */
	u32 tag;			/* first 4 payload bytes, which determine the rest */
	u32 filled_bytes;
	bool corrupt;
	bool preallocated;		/* by retry_allocation(), so filling it cannot fail */
};

/* One service address, which moves among the nodes. */
struct floating_address {
	struct rdg_ip ip;
	struct node *owner;	/* the only node where it is reachable, or NULL */
	u64 moved_at_ns;	/* when it last moved, or was added or deleted on a node */
};

/* The global state of one run. */
struct simulation {
	struct config config;
	struct fault_rates fault_rates;
	struct node *nodes;
	struct node *current_node;	/* runs protocol code, and is charged for kzalloc() */
	u64 random_state;
	u64 object_count;		/* allocated and not yet freed */
	u64 pending_count;		/* unfinished writers, datagrams and operations */
	struct floating_address floating;
	struct rdg_wire_group_msg *control_messages;	/* indexed by datagram tag */
	u32 control_message_count;
	u32 visit_count;		/* flows and members visited since peer_lock() */
	struct region **regions;
	u32 nr_regions;
	u32 last_key;
	u64 effect_count;		/* memory updates made by operations */
	u64 succeeded_op_count;
	u32 last_handle;
	u32 error_mask;			/* get_error_bit() of each error reported to a sender */
	u64 silent_conn_count;
	u64 counters[RDG_PROTO_COUNTERS];
};

extern struct simulation sim;
extern const struct config default_config;

/* simulation.c */
void simulation_start(const struct config *config, u64 seed);
bool run_until_complete(u64 timeout_ns);
void simulation_end(void);
u64 get_random_below(u64 bound);
bool get_random_bool(u32 per_thousand);
u64 get_random_delay(void);

static inline bool should_inject(u32 fault_rate)
{
	return get_random_bool(fault_rate);
}

static inline struct node *get_node(u32 id)
{
	return &sim.nodes[id];
}

#define for_each_node(each) \
	for (struct node *each = sim.nodes; (each) < get_node(sim.config.node_count); (each)++)

/* memory.c */
void *model_alloc(size_t size);
void model_free(void *memory);
void *array_extend(void *array, u32 count, size_t size);
void gauge_add(struct gauge *gauge, long amount);
bool cgroup_is_full(const struct cgroup *cgroup);
bool datagram_charge(struct datagram *datagram, u32 bytes);

/* trace.c */
__printf(2, 3) void trace_event(const struct node *node, const char *format, ...);
void trace_packet(const struct qp *qp, const char *verb, const struct packet *packet);

/* fabric.c */
void port_init(struct node *node, u32 rail);
struct port *port_find(const struct rdg_ip *ip);
u8 port_get_prefix_len(void);
bool fabric_is_reachable(const struct port *from, const struct port *to);
u64 fabric_transmit(struct port *from, struct port *to, u32 len);

/* floating.c */
void floating_create(struct node *owner, bool is_lowest);
void floating_move(struct node *owner, bool deletes);
void floating_delete(struct node *node);
u32 floating_get_former_owners(const struct sender *sender);

/* packet_queue.c */
struct packet *packet_new(enum packet_type type, const void *bytes, u32 len);
void packet_queue_init(struct packet_queue *queue, void (*handler)(struct event *event));
void packet_queue_push(struct packet_queue *queue, struct packet *packet, u64 due_ns);
struct packet *packet_queue_pop(struct packet_queue *queue);
void packet_queue_clear(struct packet_queue *queue);

/* qp.c */
struct qp *qp_new(struct peer *peer, struct port *from, struct port *to);
void qp_free(struct qp *qp);
u32 qp_get_next_buffer_len(const struct qp *qp);
void qp_consume_buffer(struct qp *qp, u32 len);
void qp_handle_packet(struct qp *qp, const struct packet *packet);
void qp_close(struct qp *qp, int error);
void qp_complete(struct qp *qp, enum packet_type type, u32 argument);
void qp_transmit(struct qp *qp, struct packet *packet, u32 len);

static inline struct qp *to_qp(struct rdg_conn *conn)
{
	return container_of(conn, struct qp, conn);
}

/* device.c */
void device_init(struct device *device);
void device_submit_job(struct qp *qp, enum job_type type, void (*handler)(struct qp *qp));
void device_release_qp(struct qp *qp);

/* setup.c */
void setup_start_admission_timer(struct qp *qp);
void setup_handle_conn_state(struct qp *qp, enum rdg_conn_state old_state);

/* listener.c */
enum rdg_hello_status listener_try_accept(struct port *local, struct port *remote,
					  struct rdg_conn_request *request, struct qp **accepted);
void listener_handle_request(struct qp *initiator, const struct rdg_wire_hello *hello);

/* peer.c */
struct peer *peer_get(struct node *node, struct node *remote);
struct peer *peer_get_by_index(struct node *node, u32 index);
struct peer *peer_hold(struct peer *peer);
void peer_put(struct peer *peer);
void peer_lock(struct peer *peer);
void peer_unlock(struct peer *peer);
void peer_destroy(struct peer *peer);
void peer_set_ports(struct peer *peer);
void peer_watch(struct node *node, struct node *remote, bool on);
void peer_fail_connections(struct node *node, struct node *remote);

void peer_evict_dormant(struct event *event);

/* The index of the association between the floating address, on this node, and @remote. */
static inline u32 get_index_from_floating(const struct node *remote)
{
	return sim.config.node_count + remote->id;
}

/* The index of the association with the floating address on another node. It is the highest. */
static inline u32 get_index_to_floating(void)
{
	return 2 * sim.config.node_count;
}

static inline struct peer *to_peer(struct rdg_assoc *assoc)
{
	return container_of(assoc, struct peer, assoc);
}

/* node.c */
void node_visit_peers(struct node *node, void (*visit)(struct peer *peer));
void node_set_ports(struct node *node, u32 count);
void node_reclassify(struct node *node);
void node_unload(struct node *node);
void node_crash(struct node *node);
void node_boot(struct node *node);

/* sim_socket.c */
struct sim_socket *sim_socket_open(struct node *node, const int *limit);
void sim_socket_close(struct sim_socket *socket);

static inline struct sim_socket *to_sim_socket(struct rdg_rx_queue *rx_queue)
{
	return container_of(rx_queue, struct sim_socket, rx_queue);
}

/* receiver.c */
void receiver_wake(struct receiver *receiver);
void receiver_set_refusing(struct receiver *receiver, bool is_refusing);
void receiver_rebind(struct receiver *receiver, u32 uid);
struct receiver *receiver_new(struct node *node, u16 port);
void receiver_open(struct receiver *receiver);
void receiver_close(struct receiver *receiver);
void receiver_resize(struct receiver *receiver, u32 rcvbuf);
void receiver_set_stopped(struct receiver *receiver, bool stopped);
void receiver_require_idle(const struct receiver *receiver);

/* flow.c */
struct flow *flow_open(struct peer *peer, u16 src_port, u16 dst_port);
void flow_cancel(struct flow *flow);
void flow_abort(struct flow *flow);
void free_msgs(struct list_head *msgs);

/* sender.c */
struct sender *sender_find(const struct rdg_rxflow *flow);
void sender_follow_address(struct sender *sender);
struct sender *sender_new(struct node *node, struct node *to, u16 to_port);
void sender_write(struct sender *sender, u64 count, u32 len);
void sender_set_remaining(struct sender *sender, u64 count);
struct rdg_txflow *sender_get_txflow(const struct sender *sender);
void sender_flush(struct sender *sender);
void sender_cancel(struct sender *sender);
void sender_close(struct sender *sender);

/* class.c */
void sender_set_class(struct sender *sender, u8 class);
void sender_set_target_rate(struct sender *sender, u64 target_rate);
void node_require_ports_idle(const struct node *node);

/* payload.c */
struct datagram *datagram_new(u32 len, u32 tag);
u32 datagram_write_payload(struct rdg_frame *frame, struct rdg_msg *msg, u32 offset, u32 len);

static inline struct datagram *to_datagram(struct rdg_msg *msg)
{
	return container_of(msg, struct datagram, msg);
}

/* delivery_checker.c */
u32 get_error_bit(int error);
struct datagram *checker_record_send(struct sender *sender, u32 len,
				     const struct operation *operation);
void checker_record_arrival(struct sender *sender, const struct datagram *datagram,
			    const struct rdg_rxflow *flow);
void checker_record_orphans(struct sender *sender, const struct rdg_rxflow *flow);
void checker_record_completion(struct sender *sender, struct list_head *msgs, int error);
void checker_record_loopback(struct sender *sender, u32 count);

/* error_checker.c */
void error_checker_reset(void);
void paths_update(void);
void path_interrupt(const struct node *a, const struct node *b);
bool path_is_stable(const struct node *a, const struct node *b, u64 since_ns, u64 duration_ns);
void peer_record_state_loss(struct peer *peer);
void peer_record_reset(struct peer *peer);
void require_restart_allowed(const struct peer *peer);
void require_flow_error_allowed(const struct flow *flow, int error);
void require_sender_error_allowed(const struct sender *sender, const struct delivery_record *first,
				  int error);

#endif
