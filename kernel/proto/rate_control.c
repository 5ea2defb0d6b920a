// SPDX-License-Identifier: GPL-2.0
/*
 * Moves a socket between traffic classes to maintain its target rate.
 *
 * Promotion is fast, and may skip classes. Demotion needs evidence that the lower class is
 * enough, and each demotion that must be undone doubles the delay before the next.
 */
#include "proto/internal.h"

#define PERIOD_NS			(RDG_RATE_CONTROL_PERIOD_MS * RDG_MS)
#define SAMPLES_TO_PROMOTE		2
#define SAMPLES_TO_DEMOTE		10U
#define MAX_DEMOTION_BACKOFF_SHIFT	6
#define FAILED_DEMOTION_WINDOW_NS	(30 * PERIOD_NS)
#define MAX_SHORTFALL_RATIO		64

static u32 get_weight(const struct rdg_classes *classes, u8 class)
{
	return READ_ONCE(classes->class[class].weight);
}

/* The allowed class with the lowest weight of at least @min_weight, or else the highest. */
static u8 find_higher_class(const struct rdg_classes *classes, u8 allowed_classes, u8 from,
			    u64 min_weight)
{
	u8 best = from, class;

	for (class = 0; class < RDG_CLASSES; class++) {
		u32 weight = get_weight(classes, class), best_weight = get_weight(classes, best);

		if (!(allowed_classes & BIT(class)))
			continue;
		if (best_weight < min_weight ? weight > best_weight :
		    (weight >= min_weight && weight < best_weight))
			best = class;
	}
	return best;
}

static u8 find_lower_class(const struct rdg_rate_control *control,
			   const struct rdg_classes *classes, u8 allowed_classes)
{
	u8 best = control->base_class, class;

	for (class = 0; class < RDG_CLASSES; class++)
		if ((allowed_classes & BIT(class)) &&
		    get_weight(classes, class) > get_weight(classes, best) &&
		    get_weight(classes, class) < get_weight(classes, control->class))
			best = class;
	return best;
}

static u8 get_active_classes(struct rdg_classes *classes, u64 now_ns)
{
	u8 active = 0, class;

	spin_lock_bh(&classes->lock);
	for (class = 0; class < RDG_CLASSES; class++)
		if (classes->class[class].last_request_ns &&
		    classes->class[class].last_request_ns + 2 * PERIOD_NS > now_ns)
			active |= BIT(class);
	spin_unlock_bh(&classes->lock);
	return active;
}

/* A share grows more slowly than its weight, so scale the weight by 2 * (target / @rate)^2. */
static void promote_class(struct rdg_rate_control *control, const struct rdg_classes *classes,
			  u8 allowed_classes, u64 rate, u64 now_ns)
{
	u64 ratio_x4 = min_t(u64, div64_u64(control->target_rate, rate / 4 + 1),
			     4 * MAX_SHORTFALL_RATIO);
	u32 weight = get_weight(classes, control->class);
	u64 min_weight = max_t(u64, weight * ratio_x4 * ratio_x4 / 8, weight + 1);

	control->class = find_higher_class(classes, allowed_classes, control->class, min_weight);
	if (control->last_demotion_ns &&
	    now_ns < control->last_demotion_ns + FAILED_DEMOTION_WINDOW_NS &&
	    control->demotion_backoff_shift < MAX_DEMOTION_BACKOFF_SHIFT)
		control->demotion_backoff_shift++;
	control->last_demotion_ns = 0;
}

/* True if class @lower is expected to give the socket the rate that it needs. */
static bool can_demote(const struct rdg_rate_control *control, struct rdg_classes *classes,
		       u8 lower, u64 rate, bool backlogged, u64 now_ns)
{
	u8 others = get_active_classes(classes, now_ns) & ~BIT(control->class);
	u64 rate_per_weight = div64_u64(rate, get_weight(classes, control->class));
	u64 share = rate_per_weight * get_weight(classes, lower);

	if (!backlogged && rate < control->target_rate / 2)
		return true;
	if (!others)
		return !backlogged || rate >= control->target_rate;
	return !(others & BIT(lower)) && share - share / 5 >= control->target_rate;
}

/**
 * rdg_rate_control_update() - Select a socket's class from a new sample of its rate.
 * @control: The socket's state. The result is in @control->class.
 * @classes: The traffic classes.
 * @allowed_classes: A bit for each class that the socket may use.
 * @rate: Bytes per second since the last call, RDG_RATE_CONTROL_PERIOD_MS earlier.
 * @backlogged: The socket has datagrams that wait for the path.
 *
 * Context: Needs no association's lock. Takes @classes->lock.
 */
void rdg_rate_control_update(struct rdg_rate_control *control, struct rdg_classes *classes,
			     u8 allowed_classes, u64 rate, bool backlogged)
{
	u64 min_rate = control->target_rate - control->target_rate / 20;
	bool is_below_target = backlogged && rate < min_rate;
	u8 lower = find_lower_class(control, classes, allowed_classes);
	u32 samples_to_demote = SAMPLES_TO_DEMOTE << control->demotion_backoff_shift;
	u64 now_ns = rdg_env_now_ns();
	bool is_demotable = !is_below_target && control->class != control->base_class &&
			    can_demote(control, classes, lower, rate, backlogged, now_ns);

	control->below_target_count = is_below_target ? control->below_target_count + 1 : 0;
	control->demotable_count = is_demotable ? control->demotable_count + 1 : 0;
	if (control->below_target_count >= SAMPLES_TO_PROMOTE) {
		promote_class(control, classes, allowed_classes, rate, now_ns);
		control->below_target_count = 0;
	} else if (control->demotable_count >= samples_to_demote) {
		control->class = lower;
		control->last_demotion_ns = now_ns;
		control->demotable_count = 0;
	}
}
