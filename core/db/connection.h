/* What every engine's connection has, and the driver interface behind it. Requests are answered in
 * the order in which they were made. */
#pragma once
#include "run/loop.h"

/* Drivers put this first in a larger struct of their own. */
struct ms_statement {
    ms_statement *next;
    int parameters;
    bool changes_found_rows;
};

/* All of these run on the connection's own thread, and none may block. One that starts a request
 * finds it at the tail of `waiting`, and calls connection_complete when the reply has been read. */
struct driver {
    bool queues;         /* takes a request while others are unanswered, even if not set up for a pipeline */
    bool batches_writes; /* leaves them to `source.flush` */
    size_t statement_size;
    void (*attach)(ms_connection *connection); /* after login: sets up `source` */
    void (*query)(ms_connection *connection, const char *sql, size_t length);
    void (*prepare)(ms_connection *connection, ms_statement *statement, const char *sql, size_t length);
    void (*execute)(ms_connection *connection, ms_statement *statement, const struct value *values);
    /* Frees what the statement holds. `tell_server` is false when the connection is closing. */
    void (*release)(ms_connection *connection, ms_statement *statement, bool tell_server);
};

/* What belongs to a kind of server, whichever driver carries its requests. */
struct engine {
    const char *name;
    size_t connection_size;
    int lost_code;
    const char *lost_sqlstate;
    /* Blocks, on a login thread. Sets `driver` and `facts`, or fails `outcome`. */
    void (*login)(ms_connection *connection, const ms_address *address, struct request *outcome);
    void (*close)(ms_connection *connection); /* also after a failed login */

    /* The bytes that may begin a string or a comment, then '?'; and where such a thing ends. For
     * a byte that begins none after all, `skip` returns at + 1. */
    const char *special_bytes;
    const char *(*skip)(const ms_connection *connection, const char *sql, const char *at, const char *end);
    bool has_question_operators; /* so ?? stands for ?, and a negative number needs brackets */
    void (*escape)(ms_connection *connection, struct buffer *out, const char *text, size_t length);

    void (*bulk_add)(ms_connection *connection, const struct value *values, int count);
    void (*bulk_send)(ms_connection *connection, const char *target);
};

/* Engines put this first in a larger struct of their own. */
struct ms_connection {
    struct source source;
    const struct engine *engine;
    const struct driver *driver;
    struct task_queue waiting;
    bool broken, pipelined, in_transaction;
    bool logging_in, abandoned; /* an abandoned login is closed when it ends */
    ms_statement *statements;
    struct buffer bulk_rows;
    char *break_reason;
    ms_connection_facts facts;
};

extern const struct engine mysql_engine, postgres_engine;

/* Hands the oldest waiting task its reply. */
void connection_complete(ms_connection *connection);
/* Fails every waiting request, and all later ones. */
void connection_break(ms_connection *connection, const char *reason);

void connection_free(ms_connection *connection);

static inline struct request *connection_request(const ms_connection *connection) {
    return &connection->waiting.head->request;
}
