/* Logs in through libmariadb, and chooses the driver. */
#include <errmsg.h>
#include <fcntl.h>

#include "db/authorities.h"
#include "db/mysql/engine.h"

/* The library exports no way to read or write through its TLS session, but its headers show it. */
#define HAVE_TLS
typedef unsigned char uchar;
#include <ma_pvio.h>

enum { BACKLOG_PAUSE_MS = 5 };

static void init_library(void) { mysql_library_init(0, NULL, NULL); }

/* Only verification makes the library refuse a server without TLS. Otherwise it goes on in plain text, and
 * may send the password as if that were safe. So verification stays on until TLS is known to be there. */
static _Thread_local MYSQL *handle_logging_in;

static void stop_verifying(void) {
    mysql_options(handle_logging_in, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){false});
}

static void set_options(MYSQL *handle, const ms_address *address) {
    unsigned protocol = address->socket ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
    unsigned timeout_s = (unsigned)address->timeout_s, off = 0;
    unsigned long largest_packet = 1UL << 30;
    my_bool on = true;
    mysql_options(handle, MYSQL_OPT_PROTOCOL, &protocol);
    mysql_options(handle, MYSQL_OPT_CONNECT_TIMEOUT, &timeout_s);
    mysql_options(handle, MYSQL_OPT_LOCAL_INFILE, &off);
    mysql_options(handle, MYSQL_OPT_MAX_ALLOWED_PACKET, &largest_packet);
    mysql_options(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    if (address->compress) mysql_options(handle, MYSQL_OPT_COMPRESS, NULL);
    if (address->tls == MS_TLS_OFF) return;
    mysql_ssl_set(handle, address->tls_key, address->tls_cert, address->tls_ca, NULL, NULL);
    mysql_options(handle, MYSQL_OPT_SSL_ENFORCE, &on);
    mysql_options(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &on);
    handle_logging_in = handle;
    if (address->tls == MS_TLS_REQUIRED) authorities_on_use = stop_verifying;
}

/* A Unix socket whose backlog is full refuses at once, under one of these two disguises. */
static bool backlog_was_full(MYSQL *handle) {
    const char *message = mysql_error(handle);
    return (mysql_errno(handle) == CR_SERVER_LOST && strstr(message, "system error: 22")) ||
           (mysql_errno(handle) == CR_CONNECTION_ERROR && strstr(message, "(11)"));
}

static bool connect_handle(struct mysql_connection *connection, const ms_address *address) {
    int64_t give_up_ns = clock_ns() + (int64_t)address->timeout_s * SECOND_NS;
    unsigned long flags = CLIENT_MULTI_RESULTS | CLIENT_PS_MULTI_RESULTS;
    if (address->multi_statements) flags |= CLIENT_MULTI_STATEMENTS;
    for (;;) {
        MYSQL *handle = connection->handle = mysql_init(NULL);
        set_options(handle, address);
        /* Only "localhost" selects the socket, and a NULL password would be read from the environment. */
        if (mysql_real_connect(handle, address->socket ? "localhost" : address->host, address->user,
                               address->password ? address->password : "", address->database, (unsigned)address->port,
                               address->socket, flags))
            return true;
        if (!address->socket || !backlog_was_full(handle) || clock_ns() > give_up_ns) return false;
        mysql_close(handle);
        ms_pause(BACKLOG_PAUSE_MS / 1000.0);
    }
}

/* NULL unless the library's TLS is OpenSSL and its structs are as our headers say. */
static SSL *find_tls_session(MYSQL *handle) {
    const char *library = "";
    mariadb_get_infov(handle, MARIADB_TLS_LIBRARY, &library);
    MARIADB_PVIO *io = handle->net.pvio;
    if (strncmp(library, "OpenSSL 3", 9) != 0 || io->mysql != handle || !io->ctls || io->ctls->pvio != io) return NULL;
    return SSL_get_fd(io->ctls->ssl) == mysql_get_socket(handle) ? io->ctls->ssl : NULL;
}

static void note_capabilities(struct mysql_connection *connection) {
    unsigned long offered = 0;
    mariadb_get_infov(connection->handle, MARIADB_CONNECTION_EXTENDED_SERVER_CAPABILITIES, &offered);
    uint64_t agreed = (uint64_t)offered << 32 & MARIADB_CLIENT_SUPPORTED_FLAGS;
    connection->wire.parser.cached_metadata = agreed & MARIADB_CLIENT_CACHE_METADATA;
    connection->wire.parser.extended_metadata = agreed & MARIADB_CLIENT_EXTENDED_METADATA;
    connection->wire.parser.server_status = (uint16_t)connection->handle->server_status;
    mysql_note_status(connection, connection->handle->server_status);
}

void mysql_login(ms_connection *base, const ms_address *address, struct request *outcome) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_library);
    struct mysql_connection *connection = as_mysql(base);
    bool connected = connect_handle(connection, address);
    authorities_on_use = NULL;
    if (!connected) {
        MYSQL *failed = connection->handle;
        request_fail(outcome, MS_FAILURE_LOST, (int)mysql_errno(failed), mysql_sqlstate(failed), mysql_error(failed));
        return;
    }
    MYSQL *handle = connection->handle;
    ms_connection_facts *facts = &base->facts;
    facts->version = mysql_get_server_info(handle);
    facts->tls_cipher = mysql_get_ssl_cipher(handle);
    facts->is_socket = handle->net.pvio->type == PVIO_TYPE_UNIXSOCKET;
    if (facts->tls_cipher) connection->wire.tls = find_tls_session(handle);
    facts->is_library = address->library || handle->net.compress || (facts->tls_cipher && !connection->wire.tls);

    const char *refusal = NULL;
    if (address->tls != MS_TLS_OFF && !facts->tls_cipher)
        refusal = "TLS was asked for, but the server does not offer it";
    else if (address->compress && !handle->net.compress)
        refusal = "compression was asked for, but the server does not offer it";
    else if (address->pipelined && facts->is_library)
        refusal = "--pipeline needs the wire path, which cannot use this libmariadb's TLS";
    if (refusal) request_fail(outcome, MS_FAILURE_LOST, CR_SSL_CONNECTION_ERROR, "HY000", refusal);

    base->driver = facts->is_library ? &mysql_library_driver : &mysql_wire_driver;
    base->source.fd = mysql_get_socket(handle);
    fcntl(base->source.fd, F_SETFL, O_NONBLOCK);
    fcntl(base->source.fd, F_SETFD, FD_CLOEXEC);
    note_capabilities(connection);
}
