#pragma once

/* If set, this thread calls it as a library sets TLS up: after the server has offered TLS, and before the handshake. */
extern _Thread_local void (*authorities_on_use)(void);
