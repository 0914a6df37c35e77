/* The planned start times of a fixed-rate run. Only the next one is kept, so a backlog of any size
 * takes no memory. */
#pragma once
#include <stdbool.h>

#include "data/random.h"

struct schedule {
    int64_t origin_ns;
    double interval_ns; /* 0 when there is no fixed rate */
    double position;    /* of the next start, in intervals after the origin */
    bool poisson;
    struct stream stream;
};

static inline int64_t schedule_next_ns(const struct schedule *schedule) {
    return schedule->origin_ns + (int64_t)(schedule->position * schedule->interval_ns);
}

void schedule_advance(struct schedule *schedule);

/* Passes over every start before `until_ns`, in bounded time, and returns how many there were. */
double schedule_skip(struct schedule *schedule, int64_t until_ns);
