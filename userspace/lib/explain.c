// SPDX-License-Identifier: MIT
/* Error messages that give the rdgram-specific cause of an errno value, and its fix. */
#include <errno.h>
#include <string.h>

#include "rdgram.h"

const char *rdgram_explain(int error)
{
	switch (error) {
	case EAFNOSUPPORT:
		return "the rdgram module is not loaded; run 'modprobe rdgram'";
	case ENXIO:
		return "the name does not resolve; check it, or give an address";
	case EDESTADDRREQ:
		return "the destination is missing, or is link-local and needs %INTERFACE after it";
	case ENETUNREACH:
		return "no RDMA interface has a route to it; see 'rdma link' and 'ip route get'";
	case EADDRNOTAVAIL:
		return "the address is not one of this host's; see 'ip address'";
	case EADDRINUSE:
		return "another socket has the port; choose another, or set RDGRAM_REUSEPORT";
	case ECONNREFUSED:
		return "no socket is bound to that port; start the receiver first";
	case EACCES:
		return "permission denied: a low port needs CAP_NET_BIND_SERVICE, "
		       "or an 'allow' setting or a block excludes the host";
	case EPROTO:
		return "the peer has no wire version in common; upgrade the older module";
	case EHOSTUNREACH:
		return "the peer does not respond; check the link, and that it has rdgram loaded";
	case ECONNRESET:
		return "the peer restarted, so unacknowledged datagrams may not have arrived; "
		       "from recv() on a group member: it missed datagrams, and is still a member";
	case ENOBUFS:
		return "the destination host has too many flows; from a call that failed at once, "
		       "it may be a limit of this host: see max_flows and max_peers";
	case ECANCELED:
		return "the datagram was cancelled, and may or may not have arrived";
	case ETIME:
		return "the datagram missed its deadline, and was not sent";
	case EMSGSIZE:
		return "a datagram holds 16 MiB at most; split it";
	case ENOKEY:
		return "the cookie is unknown to the peer, freed, used up or for another host";
	case ERANGE:
		return "the range goes past the end of the region";
	case EROFS:
		return "the region is read-only, so it rejects writes and atomic operations";
	case ENOMEM:
		return "out of memory, or of memory that may be pinned; see 'ulimit -l'";
	default:
		return strerror(error);
	}
}
