/* What the tasks of one phase share on one thread, and what those of one connection share. */
#pragma once
#include "run/loop.h"
#include "run/schedule.h"

struct ms_team {
    int64_t begin_ns, start_ns, end_ns;
    int64_t last_start_ns; /* no operation starts from here on */
    struct schedule schedule;
    int64_t offset_ns; /* of its first start */
    /* At a fixed rate one idle task sleeps until the next planned start, and the rest queue. */
    ms_task *on_watch;
    struct task_queue idle;
    int64_t watched_ns, wake_ns; /* the start that it waits for, and when it wakes for that */
};

struct ms_client {
    ms_team *team;
    ms_connection *connection;
    uint64_t random_key;
    int64_t operations, warm_ups;            /* begun so far, and numbered apart so that a seed fixes the former */
    int64_t rounds_left, left_on_connection; /* negative for no limit */
    int barrel_step;
    int64_t barrel_calls; /* made in that step */
    bool in_pass;
    bool needs_connection; /* false if its script opens and closes that itself */
};

static inline bool team_is_paced(const ms_team *team) { return team->schedule.interval_ns > 0; }

/* For a paced team. Gives the task the next planned start if that is due, or suspends it until
 * its turn (MS_SUSPENDED), or finds that the plan has ended (MS_FINISHED). 0 means go. */
int team_take_turn(ms_team *team, ms_task *task, int64_t now_ns, int64_t *planned_ns);

/* For a paced team, when a task stops waiting for turns: another idle one takes up the watch. */
void team_hand_over(ms_team *team, const ms_task *task, int64_t now_ns);
