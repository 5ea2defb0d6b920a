/* SPDX-License-Identifier: GPL-2.0 */
/* The subset of the kernel's rbtree interface that the protocol uses, implemented as a treap. */
#ifndef RDG_COMPAT_RBTREE_H
#define RDG_COMPAT_RBTREE_H

struct rb_node {
	struct rb_node *parent;
	struct rb_node *child[2];
	u32 priority;		/* no higher than the parent's; 0 outside a tree */
};

struct rb_root {
	struct rb_node *top;
};

#define rb_entry container_of

void rb_add(struct rb_node *node, struct rb_root *root,
	    bool (*is_less)(struct rb_node *a, const struct rb_node *b));
void rb_erase(struct rb_node *node, struct rb_root *root);
struct rb_node *rb_find(const void *key, const struct rb_root *root,
			int (*compare)(const void *key, const struct rb_node *node));
struct rb_node *rb_first(const struct rb_root *root);
struct rb_node *rb_next(const struct rb_node *node);

#endif
