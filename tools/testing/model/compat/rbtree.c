// SPDX-License-Identifier: GPL-2.0
/* A treap (a binary search tree that is heap-ordered by random priorities) behind rbtree.h. */
#include "compat/env.h"

/* Priorities decide only the tree's shape, so they need not come from the run's seed. */
static u32 generate_priority(void)
{
	static u64 state;

	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return state >> 32 | 1;
}

static struct rb_node **get_link(const struct rb_node *node, struct rb_root *root)
{
	return node->parent ? &node->parent->child[node->parent->child[1] == node] : &root->top;
}

static void rotate_above_parent(struct rb_node *node, struct rb_root *root)
{
	struct rb_node *parent = node->parent;
	bool side = parent->child[1] == node;
	struct rb_node *inner = node->child[!side];

	*get_link(parent, root) = node;
	node->parent = parent->parent;
	node->child[!side] = parent;
	parent->parent = node;
	parent->child[side] = inner;
	if (inner)
		inner->parent = parent;
}

void rb_add(struct rb_node *node, struct rb_root *root,
	    bool (*is_less)(struct rb_node *a, const struct rb_node *b))
{
	struct rb_node **link = &root->top, *parent = nullptr;

	while (*link) {
		parent = *link;
		link = &parent->child[!is_less(node, parent)];
	}
	*node = (struct rb_node){ .parent = parent, .priority = generate_priority() };
	*link = node;
	while (node->parent && node->parent->priority < node->priority)
		rotate_above_parent(node, root);
}

void rb_erase(struct rb_node *node, struct rb_root *root)
{
	struct rb_node **child = node->child;

	require(node->priority, "%s() on a node that is in no tree", __func__);
	while (child[0] || child[1]) {
		bool side = !child[0] || (child[1] && child[1]->priority > child[0]->priority);

		rotate_above_parent(child[side], root);
	}
	*get_link(node, root) = nullptr;
	*node = (struct rb_node){};
}

struct rb_node *rb_find(const void *key, const struct rb_root *root,
			int (*compare)(const void *key, const struct rb_node *node))
{
	struct rb_node *node = root->top;

	while (node) {
		int order = compare(key, node);

		if (!order)
			break;
		node = node->child[order > 0];
	}
	return node;
}

static struct rb_node *find_leftmost(struct rb_node *node)
{
	while (node && node->child[0])
		node = node->child[0];
	return node;
}

struct rb_node *rb_first(const struct rb_root *root)
{
	return find_leftmost(root->top);
}

struct rb_node *rb_next(const struct rb_node *node)
{
	if (node->child[1])
		return find_leftmost(node->child[1]);
	while (node->parent && node->parent->child[1] == node)
		node = node->parent;
	return node->parent;
}
