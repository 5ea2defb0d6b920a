/* SPDX-License-Identifier: GPL-2.0 */
/* The subset of the kernel's list and llist interfaces that the protocol uses. */
#ifndef RDG_COMPAT_LIST_H
#define RDG_COMPAT_LIST_H

struct list_head {
	struct list_head *next;
	struct list_head *prev;
};

#define LIST_HEAD(name)	struct list_head name = { &(name), &(name) }

#define list_first_entry(head, type, member)	container_of((head)->next, type, member)
#define list_first_entry_or_null(head, type, member) \
	(list_empty(head) ? NULL : list_first_entry(head, type, member))
#define list_last_entry(head, type, member)	container_of((head)->prev, type, member)
#define list_next_entry(pos, member)	list_first_entry(&(pos)->member, typeof(*(pos)), member)

/* These never apply container_of() to the list head, which the sanitizers would report. */
#define list_for_each_entry(pos, head, member)					\
	for (struct list_head *cursor = (head)->next;				\
	     cursor != (head) && ((pos) = container_of(cursor, typeof(*(pos)), member), true); \
	     cursor = cursor->next)
#define list_for_each_entry_safe(pos, after, head, member)				\
	for (struct list_head *cursor = (head)->next, *next_cursor;			\
	     cursor != (head) && ((pos) = container_of(cursor, typeof(*(pos)), member),	\
			      next_cursor = cursor->next, (void)&(after), true);	\
	     cursor = next_cursor)

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	head->next = head;
	head->prev = head;
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

static inline bool list_is_last(const struct list_head *entry, const struct list_head *head)
{
	return entry->next == head;
}

static inline void list_link(struct list_head *before, struct list_head *after)
{
	before->next = after;
	after->prev = before;
}

static inline void list_add(struct list_head *entry, struct list_head *head)
{
	list_link(entry, head->next);
	list_link(head, entry);
}

static inline void list_add_tail(struct list_head *entry, struct list_head *head)
{
	list_link(head->prev, entry);
	list_link(entry, head);
}

static inline void list_del(struct list_head *entry)
{
	require(entry->next && entry->next->prev == entry && entry->prev->next == entry,
		"%s() on a corrupt list", __func__);
	list_link(entry->prev, entry->next);
	*entry = (struct list_head){};
}

static inline void list_del_init(struct list_head *entry)
{
	list_del(entry);
	INIT_LIST_HEAD(entry);
}

static inline void list_move_tail(struct list_head *entry, struct list_head *head)
{
	list_del(entry);
	list_add_tail(entry, head);
}

static inline void list_splice_tail_init(struct list_head *list, struct list_head *head)
{
	if (list_empty(list))
		return;
	list_link(head->prev, list->next);
	list_link(list->prev, head);
	INIT_LIST_HEAD(list);
}

static inline void list_splice_init(struct list_head *list, struct list_head *head)
{
	list_splice_tail_init(list, head->next);
}

struct llist_node {
	struct llist_node *next;
};

struct llist_head {
	struct llist_node *first;
};

static inline void init_llist_head(struct llist_head *head)
{
	head->first = NULL;
}

static inline bool llist_empty(const struct llist_head *head)
{
	return !head->first;
}

static inline bool llist_add(struct llist_node *node, struct llist_head *head)
{
	node->next = head->first;
	head->first = node;
	return !node->next;
}

static inline struct llist_node *llist_del_all(struct llist_head *head)
{
	struct llist_node *first = head->first;

	head->first = NULL;
	return first;
}

static inline struct llist_node *llist_reverse_order(struct llist_node *node)
{
	struct llist_head reversed = {};
	struct llist_node *next;

	for (; node; node = next) {
		next = node->next;
		llist_add(node, &reversed);
	}
	return reversed.first;
}

#endif
