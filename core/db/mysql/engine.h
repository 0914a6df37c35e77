/* A MySQL or MariaDB connection. libmariadb logs in; one of two drivers then carries the requests. */
#pragma once
#include <mysql.h>
#include <openssl/ssl.h>

#include "db/connection.h"
#include "db/mysql/reply.h"

struct mysql_connection {
    ms_connection base;
    struct buffer output; /* the wire's unsent bytes, or the library's copy of the statement */
    struct {
        size_t written;
        SSL *tls;
        struct reply_parser parser;
    } wire;
    struct {
        int step, outcome;
        MYSQL_RES *result;
        MYSQL_ROW row;
    } library;
    MYSQL *handle;
    bool no_backslash_escapes;
};

extern const struct driver mysql_wire_driver, mysql_library_driver;

static inline struct mysql_connection *as_mysql(ms_connection *connection) {
    return (struct mysql_connection *)connection;
}

static inline void mysql_note_status(struct mysql_connection *connection, unsigned status) {
    connection->base.in_transaction = status & SERVER_STATUS_IN_TRANS;
    connection->no_backslash_escapes = status & SERVER_STATUS_NO_BACKSLASH_ESCAPES;
}

static inline enum enum_field_types mysql_parameter_type(const struct value *value) {
    if (value->kind == VALUE_NULL) return MYSQL_TYPE_NULL;
    if (value->kind == VALUE_TEXT) return MYSQL_TYPE_STRING;
    return value->kind == VALUE_REAL ? MYSQL_TYPE_DOUBLE : MYSQL_TYPE_LONGLONG;
}

void mysql_login(ms_connection *connection, const ms_address *address, struct request *outcome);
