// SPDX-License-Identifier: GPL-2.0
/* The server side of QEMU's ivshmem protocol, which gives a guest its region and interrupts. */
#include <endian.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "adapter.h"

#define PROTOCOL_VERSION	0
#define GUEST_PEER		(EMU_ADAPTER_PEER + 1)
#define REGION_MESSAGE		(-1)
#define NO_FD			(-1)

static void send_message(int socket_fd, int64_t value, int fd)
{
	union {
		char bytes[CMSG_SPACE(sizeof(fd))];
		struct cmsghdr header;
	} control = {};
	uint64_t payload = htole64(value);
	struct iovec vector = { &payload, sizeof(payload) };
	struct msghdr message = { .msg_iov = &vector, .msg_iovlen = 1 };
	struct cmsghdr *header = &control.header;

	if (fd != NO_FD) {
		header->cmsg_len = CMSG_LEN(sizeof(fd));
		header->cmsg_level = SOL_SOCKET;
		header->cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	if (sendmsg(socket_fd, &message, 0) != sizeof(payload))
		err(EXIT_FAILURE, "cannot send to QEMU on descriptor %d", socket_fd);
}

static void *map_file(int fd, size_t size)
{
	void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map %zu bytes of descriptor %d", size, fd);
	return memory;
}

static void create_region(struct port *port, int socket_fd)
{
	int fd = memfd_create("adapter", 0);
	size_t size = 1;

	/* The size of a PCI BAR is a power of two. */
	while (size < sizeof(struct emu_shared) + vector_count * sizeof(struct emu_event_ring))
		size *= 2;
	if (fd < 0 || ftruncate(fd, size))
		err(EXIT_FAILURE, "cannot create a region of %zu bytes", size);
	port->shared = map_file(fd, size);
	send_message(socket_fd, REGION_MESSAGE, fd);
	close(fd);
}

static void create_interrupts(struct port *port, int socket_fd)
{
	port->interrupts = allocate_zeroed(vector_count * sizeof(*port->interrupts));
	for (unsigned int vector = 0; vector < vector_count; vector++) {
		int fd = eventfd(0, EFD_NONBLOCK);

		if (fd < 0)
			err(EXIT_FAILURE, "cannot create an eventfd for vector %u", vector);
		port->interrupts[vector].fd = fd;
		send_message(socket_fd, GUEST_PEER, fd);
	}
}

/* Map the guest's RAM from @memory_fd, and set up the device that is connected to @socket_fd. */
void attach_guest(struct port *port, int memory_fd, int socket_fd, int doorbell_fd)
{
	struct stat status;

	if (fstat(memory_fd, &status))
		err(EXIT_FAILURE, "invalid MEMORY_FD %d", memory_fd);
	port->memory_size = status.st_size;
	port->memory = map_file(memory_fd, port->memory_size);

	send_message(socket_fd, PROTOCOL_VERSION, NO_FD);
	send_message(socket_fd, GUEST_PEER, NO_FD);
	create_region(port, socket_fd);
	send_message(socket_fd, EMU_ADAPTER_PEER, doorbell_fd);
	create_interrupts(port, socket_fd);
}
