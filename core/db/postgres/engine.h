/* A PostgreSQL connection, through libpq's asynchronous calls. */
#pragma once
#include <libpq-fe.h>

#include "db/connection.h"

/* From the catalogue pg_type. */
enum { BOOL = 16, BYTEA = 17, INT8 = 20, INT2 = 21, INT4 = 23, FLOAT4 = 700, FLOAT8 = 701 };

struct postgres_connection {
    ms_connection base;
    PGconn *handle;
    unsigned statements_made;
    struct buffer closed_ids; /* of statements that the server still holds, as unsigned */
    struct buffer scratch;
    bool in_result;       /* the reply at hand has begun a result set */
    bool commits_in_vain; /* it answers a COMMIT of a transaction that has already failed */
    char version[80];
};

extern const struct driver postgres_driver;

static inline struct postgres_connection *as_postgres(ms_connection *connection) {
    return (struct postgres_connection *)connection;
}

/* False for bytes that only a bytea can hold. */
bool postgres_is_text(const char *bytes, size_t length);
/* libpq's last message, on one line. Valid until the connection's next call. */
const char *postgres_message(struct postgres_connection *connection);
void postgres_login(ms_connection *connection, const ms_address *address, struct request *outcome);
/* Adds what a result holds to the request. */
void postgres_read_result(struct postgres_connection *connection, struct request *request, const PGresult *result);
