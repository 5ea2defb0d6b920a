# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
---
name: rdgram
protocol: genetlink
uapi-header: linux/rdgram_netlink.h

doc: |
  The state of rdgram, and its events. Both cover the caller's network
  namespace, and reading needs no privilege. An address is a struct sockaddr_in
  or sockaddr_in6, whose port is 0 where it names a host.
  Documentation/sockets.rst defines peer, rail, flow and settled.

  A dump is not a snapshot, but it lists exactly once each object that exists
  for its whole duration. Read it with a buffer of 32 KiB.

definitions:
  -
    name: state
    type: enum
    entries:
      - down
      - connecting
      - {name: silent, doc: 'Connected, but a probe is overdue.'}
      - up
      - {name: local, doc: Both addresses belong to this host.}
      - {name: spare, doc: A rail that is tried when all others are down.}
  -
    name: socket-state
    type: enum
    entries:
      - open
      - {name: full, doc: Senders wait for receive-queue space.}
      - {name: lingering, doc: 'Closed, and still delivering.'}
  -
    name: wait
    type: enum
    doc: What a flow is waiting for.
    entries:
      - {name: none, doc: Every datagram is settled.}
      - {name: path, doc: No connection to the host is up.}
      - {name: reader, doc: The receive window is closed.}
      - {name: transfer, doc: An earlier remote-memory operation.}
      - {name: link, doc: 'The transmit scheduler, or the class''s rate limit.'}
      - {name: ack, doc: Everything is transmitted but not acknowledged.}
  -
    name: member-state
    type: enum
    entries:
      - joining
      - joined
      - {name: slow, doc: Its full queue blocks the group.}
      - dropped
  -
    name: event
    type: enum
    entries:
      - peer-up
      - {name: peer-down, doc: 'It unloaded, or is watched and unresponsive.'}
      - peer-restarted
      - conn-up
      - conn-silent
      - {name: conn-closed, doc: 'Also a failed connection attempt.'}
      - {name: conn-denied, doc: A connect was denied for its source.}
      - blocked
      - unblocked
      - send-failed
      - {name: linger-discard, doc: A closed socket's datagrams were discarded.}
      - member-dropped

attribute-sets:
  -
    name: peer
    attributes:
      - {name: pad, type: pad}
      - {name: local, type: binary}
      - {name: remote, type: binary}
      - {name: state, type: u32, enum: state}
      - {name: denied, type: flag, doc: A local block or "allow" denies it.}
      - {name: flows, type: u32, doc: From local sockets.}
      - {name: busy-flows, type: u32, doc: Those with unsettled datagrams.}
      - {name: tx-datagrams, type: u64, doc: Accepted from local sockets.}
      - {name: tx-bytes, type: u64}
      - {name: rx-datagrams, type: u64, doc: Queued to local sockets.}
      - {name: rx-bytes, type: u64}
      - {name: failure, type: u32, doc: 'The errno that last closed a conn.
          ENOLINK means that an InfiniBand path query got no response.'}
      - {name: failure-age, type: u32, doc: Seconds since that failure.}
      - {name: conn, type: nest, nested-attributes: conn, multi-attr: true}
  -
    name: conn
    doc: A connection, or a rail that has none.
    attributes:
      - {name: local, type: binary}
      - {name: remote, type: binary}
      - {name: state, type: u32, enum: state}
      - {name: class, type: u32}
      - {name: delay-us, type: u32, doc: 'Round-trip time, once measured.'}
      - {name: busy-flows, type: u32}
      - {name: lane, type: u32}
  -
    name: host
    attributes:
      - {name: address, type: binary, checks: {max-len: 28}}
      - {name: blocked-as, type: binary, doc: The address given to peer-block.}
  -
    name: socket
    attributes:
      - {name: pad, type: pad}
      - {name: inode, type: u64, doc: As in /proc/PID/fd.}
      - {name: uid, type: u32}
      - {name: state, type: u32, enum: socket-state}
      - {name: protocol, type: u32, doc: One of RDGRAM_PROTO_*.}
      - {name: local, type: binary, doc: If it is bound.}
      - {name: remote, type: binary, doc: If it is connected.}
      - {name: class, type: u32}
      - {name: target-rate, type: u64, doc: 'Bytes per second, or 0.'}
      - {name: sndbuf, type: u32}
      - {name: rcvbuf, type: u32}
      - {name: rcvbuf-used, type: u32, doc: 'Queued, arriving and reserved.'}
      - {name: fallback, type: u32, doc: 'Its RDGRAM_PROTO_*, if it has one.'}
  -
    name: flow
    doc: One socket's datagrams to one port of one host.
    attributes:
      - {name: pad, type: pad}
      - {name: inode, type: u64, doc: 'Of the socket; 0 for a kernel socket.'}
      - {name: local, type: binary}
      - {name: remote, type: binary}
      - {name: group, type: binary, doc: If sent to a group.}
      - {name: class, type: u32}
      - {name: datagrams, type: u32, doc: Accepted and not settled.}
      - {name: bytes, type: u64, doc: Their payload.}
      - {name: wait, type: u32, enum: wait}
      - {name: busy-ms, type: u64, doc: Time since it was last empty.}
  -
    name: class
    attributes:
      - {name: pad, type: pad}
      - {name: id, type: u32}
      - {name: tos, type: u32}
      - {name: weight, type: u32}
      - {name: max-rate, type: u64, doc: 'Bytes per second, or 0.'}
      - {name: gid, type: u32, doc: If it is restricted to a group ID.}
  -
    name: member
    doc: A local socket that has joined a group.
    attributes:
      - {name: pad, type: pad}
      - {name: group, type: binary}
      - {name: source, type: binary}
      - {name: inode, type: u64}
      - {name: state, type: u32, enum: member-state}
      - {name: unread, type: u64, doc: Receive-buffer bytes in use.}
  -
    name: listener
    doc: A host that has subscribed to a group with this host as source.
    attributes:
      - {name: group, type: binary}
      - {name: source, type: binary}
      - {name: host, type: binary}
  -
    name: stat
    attributes:
      - {name: pad, type: pad}
      - {name: name, type: string, doc: As in /sys/kernel/rdgram/stats.}
      - {name: value, type: u64}
      - {name: gauge, type: flag, doc: The value is a current count.}
  -
    name: event
    attributes:
      - {name: pad, type: pad}
      - {name: type, type: u32, enum: event}
      - {name: local, type: binary}
      - {name: remote, type: binary}
      - {name: group, type: binary}
      - {name: class, type: u32, doc: 'Of a connection, unless it is 0.'}
      - {name: inode, type: u64}
      - {name: uid, type: u32, doc: As the owner of the namespace sees it.}
      - {name: datagrams, type: u64}
      - {name: cause, type: u32, doc: An errno.}
  -
    name: port
    attributes:
      - {name: ifindex, type: u32}
      - {name: address, type: binary, checks: {max-len: 28}}
      - {name: device, type: string, doc: The name of an RDMA device.}
      - {name: number, type: u32, doc: The port's number on that device.}

operations:
  list:
    -
      name: peer-get
      doc: List each pair of a local and a remote address that is in use.
      attribute-set: peer
      dump:
        reply:
          attributes: [local, remote, state, denied, flows, busy-flows,
                       tx-datagrams, tx-bytes, rx-datagrams, rx-bytes, failure,
                       failure-age, conn]
    -
      name: peer-reset
      doc: Close the connections to a host. Nothing is lost.
      attribute-set: host
      flags: [uns-admin-perm]
      do: &act-on-host
        request:
          attributes: [address]
    -
      name: peer-block
      doc: |
        Deny the address, and those of that host's other rails, from now on.
        On return, the host can access no local memory.
      attribute-set: host
      flags: [uns-admin-perm]
      do: *act-on-host
    -
      name: peer-unblock
      doc: Undo the block that was made with this address.
      attribute-set: host
      flags: [uns-admin-perm]
      do: *act-on-host
    -
      name: block-get
      doc: List the blocked addresses.
      attribute-set: host
      dump:
        reply:
          attributes: [address, blocked-as]
    -
      name: socket-get
      doc: List the sockets.
      attribute-set: socket
      dump:
        reply:
          attributes: [inode, uid, state, protocol, local, remote, class,
                       target-rate, sndbuf, rcvbuf, rcvbuf-used, fallback]
    -
      name: flow-get
      doc: List the sockets' send queues.
      attribute-set: flow
      dump:
        reply:
          attributes: [inode, local, remote, group, class, datagrams, bytes,
                       wait, busy-ms]
    -
      name: class-get
      doc: List the traffic classes, which all namespaces share.
      attribute-set: class
      dump:
        reply:
          attributes: [id, tos, weight, max-rate, gid]
    -
      name: member-get
      doc: List the memberships of groups.
      attribute-set: member
      dump:
        reply:
          attributes: [group, source, inode, state, unread]
    -
      name: listener-get
      doc: List the hosts that have joined a group of this source.
      attribute-set: listener
      dump:
        reply:
          attributes: [group, source, host]
    -
      name: stat-get
      doc: |
        List the counters. They cover the whole host, so the list is empty in
        any namespace but the initial one.
      attribute-set: stat
      dump:
        reply:
          attributes: [name, value, gauge]
    -
      name: event-ntf
      doc: An event. Attributes that do not apply are omitted.
      attribute-set: event
      mcgrp: events
      event:
        attributes: [type, local, remote, group, class, inode, uid, datagrams,
                     cause]
    -
      name: port-get
      doc: |
        Get the RDMA port that serves an address of an interface. Fails with
        EADDRNOTAVAIL if the interface's VRF does not have the address, with
        ENODEV if no port serves it, and with EXDEV if the port is of a
        soft-RoCE device that does not work in this namespace.
      attribute-set: port
      do:
        request:
          attributes: [ifindex, address]
        reply:
          attributes: [device, number]
    -
      name: fallback-get
      doc: List the destinations that use a socket's fallback.
      attribute-set: flow
      dump:
        reply:
          attributes: [inode, remote]

mcast-groups:
  list:
    - name: events
