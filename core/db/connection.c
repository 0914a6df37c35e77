/* The life of a connection after its login: replies, breaking and closing. */
#include "db/connection.h"

#include <stdlib.h>
#include <sys/socket.h>

static void hand_reply(ms_connection *connection) {
    ms_task *task = task_queue_pop(&connection->waiting);
    const struct request *request = &task->request;
    if (!request->failed) task->operation.counts[MS_ROWS] += request->rows;
    task->operation.counts[MS_LOOKUPS] += request->is_lookup;
    if (this_loop->scripts_since_ns)
        loop_sleep(this_loop, task, 0); /* answered at once, which must not keep the loop from polling */
    else
        loop_make_ready(this_loop, task, TASK_REPLIED);
}

void connection_complete(ms_connection *connection) {
    struct request *request = connection_request(connection);
    if (connection->pipelined && connection->in_transaction)
        request_fail(request, MS_FAILURE_UNFIT, 0, "",
                     "this statement left a transaction open, which --pipeline would mix with other "
                     "operations; run this workload without --pipeline");
    hand_reply(connection);
    if (request->failed && request->failure.kind == MS_FAILURE_LOST)
        connection_break(connection, request->failure.message);
}

static void break_with(ms_connection *connection, int code, const char *sqlstate, const char *reason) {
    if (connection->broken) return;
    connection->broken = true;
    connection->break_reason = copy_text(reason);
    if (connection->source.watching) shutdown(connection->source.fd, SHUT_RDWR); /* so nothing can block on it */
    loop_forget(this_loop, &connection->source);
    while (connection->waiting.head) {
        request_fail(connection_request(connection), MS_FAILURE_LOST, code, sqlstate, connection->break_reason);
        hand_reply(connection);
    }
}

void connection_break(ms_connection *connection, const char *reason) {
    break_with(connection, connection->engine->lost_code, connection->engine->lost_sqlstate, reason);
}

void ms_task_abandon_request(ms_task *task, const char *message) {
    if (task->state == TASK_WAITING && task->connection) break_with(task->connection, 0, "HYT00", message);
}

bool ms_connection_was_last_used(const ms_connection *connection) {
    return this_loop->current->connection == connection;
}

const ms_connection_facts *ms_connection_describe(const ms_connection *connection) { return &connection->facts; }

bool ms_connection_is_broken(const ms_connection *connection) { return !connection || connection->broken; }

bool ms_connection_in_transaction(const ms_connection *connection) {
    return !ms_connection_is_broken(connection) && connection->in_transaction;
}

void ms_statement_close(ms_connection *connection, ms_statement *statement) {
    if (connection->waiting.head) return; /* a reply may still need it; it goes with the connection */
    ms_statement **link = &connection->statements;
    while (*link != statement) link = &(*link)->next;
    *link = statement->next;
    connection->driver->release(connection, statement, !connection->broken);
    free(statement);
}

void connection_free(ms_connection *connection) {
    loop_forget(this_loop, &connection->source);
    connection->engine->close(connection);
    for (ms_statement *statement; (statement = connection->statements); free(statement)) {
        connection->statements = statement->next;
        connection->driver->release(connection, statement, false);
    }
    buffer_free(&connection->bulk_rows);
    free(connection->break_reason);
    free(connection);
}

void ms_connection_close(ms_connection *connection) {
    if (connection->waiting.head) connection_break(connection, "the connection was closed");
    if (connection->logging_in)
        connection->abandoned = true;
    else
        connection_free(connection);
}
