#include "run/schedule.h"

#include <math.h>

/* Beyond this many, a Poisson count is as good as normal, and is drawn in one step. */
enum { MAX_STEPPED = 10000 };

void schedule_advance(struct schedule *schedule) {
    schedule->position += schedule->poisson ? -log(1 - random_unit(&schedule->stream)) : 1;
}

double schedule_skip(struct schedule *schedule, int64_t until_ns) {
    double expected = (double)(until_ns - schedule->origin_ns) / schedule->interval_ns - schedule->position;
    double skipped = 0;
    if (expected > MAX_STEPPED) {
        skipped = floor(expected) - 1;
        schedule->position += skipped;
        if (schedule->poisson) skipped += round(sqrt(skipped) * random_normal(&schedule->stream));
    }
    for (; schedule_next_ns(schedule) < until_ns; skipped++) schedule_advance(schedule);
    return skipped;
}
