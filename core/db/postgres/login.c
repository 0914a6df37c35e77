/* Logs in through libpq, which also reads .pgpass and PGPASSWORD. */
#include <ctype.h>
#include <limits.h>
#include <openssl/x509.h>
#include <stdio.h>
#include <stdlib.h>

#include "db/postgres/engine.h"

const char *postgres_message(struct postgres_connection *connection) {
    struct buffer *line = &connection->scratch;
    line->length = 0;
    for (const char *at = PQerrorMessage(connection->handle); *at; at++)
        if (!isspace((unsigned char)*at) || (at[1] && !isspace((unsigned char)at[1])))
            buffer_append_byte(line, isspace((unsigned char)*at) ? ' ' : *at);
    return buffer_text(line);
}

static void ignore_notice(void *argument, const char *message) { (void)argument, (void)message; }

static PGconn *connect_handle(const ms_address *address) {
    static const char socket_stem[] = "/.s.PGSQL.";
    char port[16] = "", timeout[16], folder[PATH_MAX] = "";
    if (address->port) snprintf(port, sizeof port, "%d", address->port);
    snprintf(timeout, sizeof timeout, "%d", address->timeout_s);
    if (address->socket) { /* libpq wants the socket's folder, as an absolute path, and its port */
        snprintf(folder, sizeof folder, "%s%s", address->socket[0] == '/' ? "" : "/proc/self/cwd/", address->socket);
        char *stem = strstr(folder, socket_stem);
        if (stem) snprintf(port, sizeof port, "%s", stem + sizeof socket_stem - 1);
        if (stem) *stem = '\0';
    }
    static const char *const modes[] = {"disable", "require", "verify-full"};
    bool trusts_system = address->tls == MS_TLS_VERIFY && !address->tls_ca;
    const char *settings[][2] = {{"host", address->socket ? folder : address->host},
                                 {"port", port},
                                 {"user", address->user},
                                 {"password", address->password},
                                 {"dbname", address->database},
                                 {"sslmode", modes[address->tls]},
                                 {"sslrootcert", trusts_system ? X509_get_default_cert_file() : address->tls_ca},
                                 {"sslcert", address->tls_cert},
                                 {"sslkey", address->tls_key},
                                 {"gssencmode", "disable"},
                                 {"connect_timeout", timeout},
                                 {"client_encoding", "UTF8"},
                                 {"fallback_application_name", "moonsmack"}};
    enum { COUNT = sizeof settings / sizeof *settings };
    const char *keys[COUNT + 1] = {0}, *values[COUNT + 1] = {0};
    for (int i = 0; i < COUNT; i++) keys[i] = settings[i][0], values[i] = settings[i][1];
    return PQconnectdbParams(keys, values, false);
}

void postgres_login(ms_connection *base, const ms_address *address, struct request *outcome) {
    struct postgres_connection *connection = as_postgres(base);
    PGconn *handle = connection->handle = connect_handle(address);
    const char *refusal = NULL;
    if (PQstatus(handle) != CONNECTION_OK)
        refusal = postgres_message(connection);
    else if (address->tls != MS_TLS_OFF && !PQsslInUse(handle))
        refusal = "TLS was asked for, but PostgreSQL has none over a Unix socket";
    else if (address->compress)
        refusal = "compression was asked for, but PostgreSQL has none";
    if (refusal) {
        request_fail(outcome, MS_FAILURE_LOST, 0, "08001", refusal);
        return;
    }
    PQsetNoticeProcessor(handle, ignore_notice, NULL);
    PQsetnonblocking(handle, true);
    if (address->pipelined) PQenterPipelineMode(handle);
    const char *version = PQparameterStatus(handle, "server_version");
    snprintf(connection->version, sizeof connection->version, "PostgreSQL %s", version ? version : "");
    base->facts = (ms_connection_facts){.version = connection->version,
                                        .tls_cipher = PQsslInUse(handle) ? PQsslAttribute(handle, "cipher") : NULL,
                                        .is_socket = PQhost(handle)[0] == '/',
                                        .is_library = true};
    base->source.fd = PQsocket(handle);
    base->driver = &postgres_driver;
}
