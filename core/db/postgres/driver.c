/* Sends requests through libpq and follows their replies. In a pipeline each request has a sync of its
 * own, so it is a transaction of its own, and no neighbour's error can roll it back. */
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "db/postgres/engine.h"
#include "db/sql_text.h"

enum { NAME_BYTES = 16 };

struct postgres_statement {
    ms_statement base;
    unsigned id;
    bool commits;
    char name[NAME_BYTES];
    struct buffer types;                     /* an Oid for each parameter */
    struct buffer pointers, lengths, binary; /* libpq's three arrays */
};

static struct postgres_statement *as_statement(ms_statement *statement) {
    return (struct postgres_statement *)statement;
}

static void lose(struct postgres_connection *connection) {
    struct source *source = &connection->base.source;
    if (PQsocket(connection->handle) < 0) source->watching = 0; /* closed, and its number may be another's by now */
    connection_break(&connection->base, postgres_message(connection));
}

static void flush(struct source *source) {
    struct postgres_connection *connection = (struct postgres_connection *)source;
    int unsent = PQflush(connection->handle);
    if (unsent < 0)
        lose(connection);
    else
        loop_watch(this_loop, source, unsent ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

static void after_sending(struct postgres_connection *connection, bool sent) {
    PGconn *handle = connection->handle;
    if (sent && connection->base.waiting.head == connection->base.waiting.tail) PQsetSingleRowMode(handle);
    if (!sent || (PQpipelineStatus(handle) != PQ_PIPELINE_OFF && !PQpipelineSync(handle))) lose(connection);
}

static bool send_in_pipeline(PGconn *handle, const char *sql) {
    return PQsendQueryParams(handle, sql, 0, NULL, NULL, NULL, NULL, 0);
}

static bool is_commit(const char *sql) {
    sql += strspn(sql, " \t\r\n");
    return strncasecmp(sql, "COMMIT", 6) == 0 || strncasecmp(sql, "END", 3) == 0;
}

static bool transaction_has_failed(const struct postgres_connection *connection) {
    return PQtransactionStatus(connection->handle) == PQTRANS_INERROR;
}

static void query(ms_connection *base, const char *sql, size_t length) {
    (void)length;
    struct postgres_connection *connection = as_postgres(base);
    PGconn *handle = connection->handle;
    connection->commits_in_vain = transaction_has_failed(connection) && is_commit(sql);
    after_sending(connection, base->pipelined ? send_in_pipeline(handle, sql) : PQsendQuery(handle, sql));
}

/* One round trip frees the statements that were closed, prepares this one and learns its types. */
static void prepare(ms_connection *base, ms_statement *generic, const char *sql, size_t length) {
    struct postgres_connection *connection = as_postgres(base);
    struct postgres_statement *statement = as_statement(generic);
    PGconn *handle = connection->handle;
    bool sent = PQenterPipelineMode(handle);
    for (size_t at = 0; at < connection->closed_ids.length; at += sizeof(unsigned)) {
        char deallocate[2 * NAME_BYTES];
        snprintf(deallocate, sizeof deallocate, "DEALLOCATE s%u", *(unsigned *)(connection->closed_ids.data + at));
        sent = sent && send_in_pipeline(handle, deallocate);
    }
    connection->closed_ids.length = connection->scratch.length = 0;
    connection->commits_in_vain = false;
    statement->commits = is_commit(sql);
    snprintf(statement->name, sizeof statement->name, "s%u", ++connection->statements_made);
    sql_fill_marks(base, &connection->scratch, sql, length, NULL, INT_MAX);
    sent = sent && PQsendPrepare(handle, statement->name, buffer_text(&connection->scratch), 0, NULL);
    after_sending(connection, sent && PQsendDescribePrepared(handle, statement->name));
}

/* Values go as text, and the server reads them as the types that it inferred. Bytes go as they are. */
static void execute(ms_connection *base, ms_statement *generic, const struct value *values) {
    struct postgres_connection *connection = as_postgres(base);
    struct postgres_statement *statement = as_statement(generic);
    size_t count = (size_t)generic->parameters;
    const char **pointers = (const char **)buffer_reserve(&statement->pointers, count * sizeof *pointers);
    int *lengths = (int *)buffer_reserve(&statement->lengths, count * sizeof *lengths);
    int *binary = (int *)buffer_reserve(&statement->binary, count * sizeof *binary);
    struct buffer *numbers = &connection->scratch;
    numbers->length = 0;
    buffer_reserve(numbers, (count + 1) * SQL_NUMBER_BYTES); /* so that it cannot move below */
    for (size_t i = 0; i < count; i++) {
        const struct value *value = &values[i];
        bool is_text = value->kind == VALUE_TEXT;
        binary[i] = is_text && (((Oid *)statement->types.data)[i] == BYTEA || memchr(value->text, 0, value->length));
        lengths[i] = is_text ? (int)value->length : 0;
        pointers[i] = is_text ? value->text : value->kind == VALUE_NULL ? NULL : numbers->data + numbers->length;
        if (is_text || !pointers[i]) continue;
        sql_append_number(numbers, value);
        buffer_append_byte(numbers, '\0');
    }
    connection->commits_in_vain = statement->commits && transaction_has_failed(connection);
    after_sending(connection,
                  PQsendQueryPrepared(connection->handle, statement->name, (int)count, pointers, lengths, binary, 0));
}

static void release(ms_connection *base, ms_statement *generic, bool tell_server) {
    struct postgres_statement *statement = as_statement(generic);
    if (tell_server && statement->id)
        buffer_append(&as_postgres(base)->closed_ids, &statement->id, sizeof statement->id);
    buffer_free(&statement->types);
    buffer_free(&statement->pointers);
    buffer_free(&statement->lengths);
    buffer_free(&statement->binary);
}

/* The last such result of a prepare is its description. */
static void note_parameters(struct postgres_statement *statement, const PGresult *result) {
    statement->id = (unsigned)strtoul(statement->name + 1, NULL, 10);
    statement->base.parameters = PQnparams(result);
    statement->types.length = 0;
    for (int i = 0; i < PQnparams(result); i++)
        buffer_append(&statement->types, &(Oid){PQparamtype(result, i)}, sizeof(Oid));
}

static void send_rows(struct postgres_connection *connection) {
    struct buffer *rows = &connection->base.bulk_rows;
    if (rows->length) PQputCopyData(connection->handle, rows->data, (int)rows->length);
    PQputCopyEnd(connection->handle, rows->length ? NULL : "moonsmack offers no data to a script's COPY");
    rows->length = 0;
    flush(&connection->base.source);
}

/* False if more is to come. */
static bool drain_copy(PGconn *handle) {
    int length;
    for (char *row; (length = PQgetCopyData(handle, &row, true)) > 0;) PQfreemem(row);
    return length < 0;
}

static void complete(struct postgres_connection *connection) {
    ms_connection *base = &connection->base;
    if (PQsocket(connection->handle) < 0) base->source.watching = 0;
    if (connection_request(base)->kind == REQUEST_PREPARE && connection_request(base)->failed)
        as_statement(connection_request(base)->statement)->id = 0;
    if (!base->pipelined) {
        PQexitPipelineMode(connection->handle);
        base->in_transaction = PQtransactionStatus(connection->handle) != PQTRANS_IDLE;
    }
    connection->in_result = false;
    connection_complete(base);
    if (base->waiting.head) PQsetSingleRowMode(connection->handle);
}

static void read_replies(struct postgres_connection *connection) {
    ms_connection *base = &connection->base;
    PGconn *handle = connection->handle;
    for (bool stalled = false; !stalled && base->waiting.head && !PQisBusy(handle);) {
        struct request *request = connection_request(base);
        PGresult *result = PQgetResult(handle);
        ExecStatusType status = result ? PQresultStatus(result) : PGRES_EMPTY_QUERY;
        if (status == PGRES_COPY_IN)
            send_rows(connection);
        else if (status == PGRES_COPY_OUT)
            stalled = !drain_copy(handle);
        else if (status == PGRES_COMMAND_OK && request->kind == REQUEST_PREPARE)
            note_parameters(as_statement(request->statement), result);
        else if (result)
            postgres_read_result(connection, request, result);
        PQclear(result);
        bool is_last = result ? status == PGRES_PIPELINE_SYNC : PQpipelineStatus(handle) == PQ_PIPELINE_OFF;
        if (base->waiting.head && (is_last || (request->failed && request->failure.kind == MS_FAILURE_LOST)))
            complete(connection);
    }
}

static void on_event(struct source *source, uint32_t events) {
    struct postgres_connection *connection = (struct postgres_connection *)source;
    SSL *tls = connection->base.facts.tls_cipher ? PQsslStruct(connection->handle, "OpenSSL") : NULL;
    if (events & EPOLLOUT) flush(source);
    while (!connection->base.broken) {
        if (!PQconsumeInput(connection->handle)) lose(connection);
        read_replies(connection);
        if (connection->base.broken || !tls || !SSL_pending(tls)) return;
    }
}

static void attach(ms_connection *connection) {
    connection->source.on_event = on_event;
    connection->source.flush = flush;
    loop_watch(this_loop, &connection->source, EPOLLIN);
}

const struct driver postgres_driver = {
    .statement_size = sizeof(struct postgres_statement),
    .attach = attach,
    .query = query,
    .prepare = prepare,
    .execute = execute,
    .release = release,
};
