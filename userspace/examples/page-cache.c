// SPDX-License-Identifier: MIT
/*
 * A page cache that several hosts share. Start it on each, with the same list:
 *
 *	page-cache SECONDS MY_INDEX HOST...
 *
 * Every page has a home host, which holds its master copy in a registered region. The
 * home's program takes no part in serving it. Other hosts cache copies, and validate them
 * with one atomic. To change a page, a host locks it with an atomic and writes it back.
 *
 * Each page is a bank account, and the hosts transfer money between accounts at random.
 * The program checks that no page is torn or reverts to an older version, that locks are
 * exclusive, that the total balance is constant, and that every transfer is counted once.
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <rdgram.h>

constexpr int PORT = 4700;
constexpr int MAX_HOSTS = 64;
constexpr int PAGES_PER_HOST = 4;
constexpr int PAGE_WORDS = 1022;
constexpr int INITIAL_BALANCE = 1000;
constexpr int READS_PER_WRITE = 4;
constexpr int RETRY_US = 10000;

/* A page's latch is a sequence lock: each change adds 2, and it is odd during a change. */
constexpr int LOCKED = 1;

struct page {
	__u64 latch;			/* the latch's value for this version */
	__s64 balance;
	__u64 words[PAGE_WORDS];	/* derived from the two fields above */
};

/* The region that each host registers. All hosts must have the same byte order. */
struct home {
	__u64 latches[PAGES_PER_HOST];
	__u64 transfers;		/* of all hosts; only host 0's is used */
	struct page pages[PAGES_PER_HOST];
};

static struct home home;
static struct page cache[MAX_HOSTS * PAGES_PER_HOST];
static struct rdgram_region homes[MAX_HOSTS];
static unsigned int host_count, page_count;
static int bound_fd;		/* owns the region, and receives datagrams */
static int operation_fd;	/* sends datagrams and remote operations */
static unsigned long long hits, misses, transfers;

static void check_call(long result, const char *context)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", context, rdgram_explain(errno));
}

static void check_invariant(bool condition, const char *invariant)
{
	if (!condition)
		errx(EXIT_FAILURE, "violated invariant: %s", invariant);
}

static __u64 compute_word(const struct page *page, unsigned int page_id, unsigned int index)
{
	return (page->latch << 32 | page_id << 16 | index) * 0x9e3779b97f4a7c15 + page->balance;
}

static void fill_words(struct page *page, unsigned int page_id)
{
	for (unsigned int i = 0; i < PAGE_WORDS; i++)
		page->words[i] = compute_word(page, page_id, i);
}

static bool is_consistent(const struct page *page, unsigned int page_id)
{
	for (unsigned int i = 0; i < PAGE_WORDS; i++)
		if (page->words[i] != compute_word(page, page_id, i))
			return false;
	return true;
}

static const struct rdgram_region *get_home_region(unsigned int page_id)
{
	return &homes[page_id / PAGES_PER_HOST];
}

static __u64 get_page_offset(unsigned int page_id)
{
	return offsetof(struct home, pages) + page_id % PAGES_PER_HOST * sizeof(struct page);
}

/* Compare and swap a latch. Returns its previous value, which is @expected on success. */
static __u64 swap_latch(unsigned int page_id, __u64 expected, __u64 value)
{
	__u64 offset = offsetof(struct home, latches) + page_id % PAGES_PER_HOST * sizeof(__u64);
	__u64 old;

	check_call(rdgram_compare_swap(operation_fd, get_home_region(page_id), offset,
				       expected, value, &old), "latch");
	return old;
}

static __u64 read_latch(unsigned int page_id)
{
	return swap_latch(page_id, 0, 0);
}

/* Lock-free read: a copy is valid if the latch is unlocked and equal before and after it. */
static struct page *read_page(unsigned int page_id)
{
	struct page *page = &cache[page_id];
	__u64 cached = page->latch, before, after = read_latch(page_id);

	if (after == cached && is_consistent(page, page_id)) {
		hits++;
		return page;
	}
	do {
		before = after;
		check_call(rdgram_read(operation_fd, get_home_region(page_id),
				       get_page_offset(page_id), page, sizeof(*page)), "read");
		after = read_latch(page_id);
	} while (before & LOCKED || after != before);
	check_invariant(is_consistent(page, page_id) && page->latch == after,
			"pages are consistent and current");
	check_invariant(after >= cached, "page versions never decrease");
	misses++;
	return page;
}

/* Lock the page. The swap succeeds only if the cached copy is the current version. */
static struct page *lock_page(unsigned int page_id)
{
	struct page *page;

	do {
		page = read_page(page_id);
	} while (swap_latch(page_id, page->latch, page->latch | LOCKED) != page->latch);
	return page;
}

static void write_and_unlock(unsigned int page_id)
{
	struct page *page = &cache[page_id];
	__u64 locked = page->latch | LOCKED;

	page->latch = locked + 1;
	fill_words(page, page_id);
	check_call(rdgram_write(operation_fd, get_home_region(page_id), get_page_offset(page_id),
				page, sizeof(*page)), "write");
	check_invariant(swap_latch(page_id, locked, page->latch) == locked,
			"locks exclude each other");
}

/* Add @increment to the shared transfer counter on host 0, and return its previous value. */
static __u64 add_transfer_count(__u64 increment)
{
	__u64 old;

	check_call(rdgram_fetch_add(operation_fd, homes, offsetof(struct home, transfers),
				    increment, &old), "add");
	return old;
}

/* Pages are locked in ascending order, to avoid deadlock. */
static void transfer_money(void)
{
	unsigned int low = random() % (page_count - 1);
	unsigned int high = low + 1 + random() % (page_count - 1 - low);
	long amount = random() % 201 - 100;

	lock_page(low)->balance -= amount;
	lock_page(high)->balance += amount;
	write_and_unlock(low);
	write_and_unlock(high);
	add_transfer_count(1);
	transfers++;
}

/* Send @message to @host, retrying on ECONNREFUSED until its program has started. */
static void send_with_retry(unsigned int host, const __u64 message[2])
{
	const struct rdgram_addr *to = &homes[host].owner;

	while (rdgram_send(operation_fd, message, 2 * sizeof(*message), 0, to, 0) < 0 ||
	       rdgram_flush(operation_fd)) {
		check_call(errno == ECONNREFUSED ? 0 : -1, "send");
		usleep(RETRY_US);
	}
}

/*
 * A barrier at which each host sends @value to all hosts, and receives theirs in @values.
 * Two rounds are buffered, since a fast host may be one round ahead.
 */
static void exchange_values(unsigned int own_index, __u64 value, __u64 values[MAX_HOSTS])
{
	static __u64 received[MAX_HOSTS][2];
	static unsigned int counts[MAX_HOSTS], round;
	__u64 message[2] = { own_index, value };

	for (unsigned int host = 0; host < host_count; host++)
		send_with_retry(host, message);
	for (unsigned int host = 0; host < host_count; host++) {
		while (counts[host] <= round) {
			check_call(recv(bound_fd, message, sizeof(message), 0), "receive");
			check_invariant(message[0] < host_count, "all hosts have the same list");
			received[message[0]][counts[message[0]]++ % 2] = message[1];
		}
		values[host] = received[host][round % 2];
	}
	round++;
}

static void join_cluster(unsigned int own_index, char **hosts)
{
	__u64 cookie, cookies[MAX_HOSTS];

	for (unsigned int host = 0; host < host_count; host++)
		check_call(rdgram_resolve(hosts[host], PORT + host, &homes[host].owner),
			   hosts[host]);
	for (unsigned int i = 0; i < PAGES_PER_HOST; i++) {
		home.pages[i].balance = INITIAL_BALANCE;
		fill_words(&home.pages[i], own_index * PAGES_PER_HOST + i);
	}
	bound_fd = rdgram_socket(SOCK_CLOEXEC);
	operation_fd = rdgram_socket(SOCK_CLOEXEC);
	check_call(bound_fd < 0 ? bound_fd : operation_fd, "socket");
	check_call(bind(bound_fd, &homes[own_index].owner.sa, homes[own_index].owner.len), "bind");
	check_call(rdgram_register(bound_fd, &home, sizeof(home), nullptr, 0, &cookie), "register");
	exchange_values(own_index, cookie, cookies);
	for (unsigned int host = 0; host < host_count; host++)
		homes[host].cookie = cookies[host];
}

static void run_workload(long seconds)
{
	time_t end_time = time(nullptr) + seconds;

	do {
		for (int i = 0; i < READS_PER_WRITE; i++)
			read_page(random() % page_count);
		transfer_money();
	} while (time(nullptr) < end_time);
}

static void verify_totals(unsigned int own_index)
{
	__u64 host_transfers[MAX_HOSTS], total = 0, latches = 0;
	__s64 money = 0;

	exchange_values(own_index, transfers, host_transfers);
	for (unsigned int host = 0; host < host_count; host++)
		total += host_transfers[host];
	for (unsigned int page_id = 0; page_id < page_count; page_id++) {
		money += read_page(page_id)->balance;
		latches += cache[page_id].latch;
	}
	check_invariant(money == page_count * INITIAL_BALANCE, "the total balance is constant");
	check_invariant(add_transfer_count(0) == total, "each increment is applied once");
	check_invariant(latches == 4 * total, "each transfer changes two pages");
	/* A final barrier, so that no host exits while another still reads its pages. */
	exchange_values(own_index, 0, host_transfers);
	printf("invariants hold: %llu transfers, %llu by this host; %llu hits, %llu misses\n",
	       total, transfers, hits, misses);
}

int main(int argc, char **argv)
{
	unsigned long own_index = argc > 3 ? strtoul(argv[2], nullptr, 10) : MAX_HOSTS;

	host_count = argc - 3;
	if (host_count > MAX_HOSTS || own_index >= host_count)
		errx(2, "usage: page-cache SECONDS MY_INDEX HOST...");
	page_count = host_count * PAGES_PER_HOST;
	srandom(own_index + 1);
	join_cluster(own_index, argv + 3);
	puts("joined");
	fflush(stdout);
	run_workload(strtol(argv[1], nullptr, 10));
	verify_totals(own_index);
	return EXIT_SUCCESS;
}
