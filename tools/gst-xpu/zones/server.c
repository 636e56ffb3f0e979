/* Everything lies under a random path, so that neither another user of the machine nor a web site in the same
 * browser can see the camera's picture or change the file. */
#include "server.h"

#include "document.h"
#include "zones-page.h"

#include "base/error.h"
#include "base/maxima.h"

#include <errno.h>
#include <glib-unix.h>
#include <libsoup/soup.h>
#include <stdio.h>
#include <sys/random.h>

enum { TOKEN_BYTES = 16 };

#define POLICY                                                                                               \
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "      \
  "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

typedef struct {
  GString *prefix; /* the token, between slashes */
  GBytes *frame;
  const char *path;
} Site;

static void respond(SoupServerMessage *message, guint status, const char *type, const char *body, gsize size)
{
  SoupMessageHeaders *headers = soup_server_message_get_response_headers(message);
  soup_message_headers_replace(headers, "Content-Security-Policy", POLICY);
  soup_message_headers_replace(headers, "X-Content-Type-Options", "nosniff");
  soup_message_headers_replace(headers, "Referrer-Policy", "no-referrer");
  soup_message_headers_replace(headers, "Cache-Control", "no-store");
  soup_server_message_set_status(message, status, NULL);
  soup_server_message_set_response(message, type, SOUP_MEMORY_COPY, body, size);
}

static void refuse(SoupServerMessage *message, guint status, const char *why)
{
  respond(message, status, "text/plain; charset=utf-8", why, strlen(why));
}

/* It takes as long wherever the two differ. */
static gboolean has_token(const Site *site, const char *path)
{
  int difference = strlen(path) < site->prefix->len;
  for (gsize i = 0; path[i] && i < site->prefix->len; i++)
    difference |= path[i] ^ site->prefix->str[i];
  return !difference;
}

/* Before the body is read. The other handler is not called for a message that gets its status here. */
static void admit(SoupServer *server, SoupServerMessage *message, const char *path, GHashTable *query,
                  gpointer site)
{
  SoupMessageHeaders *headers = soup_server_message_get_request_headers(message);
  if (!has_token(site, path))
    refuse(message, SOUP_STATUS_FORBIDDEN, "Open the whole address that gst-xpu-1.0 zones has printed.");
  else if (soup_message_headers_get_encoding(headers) == SOUP_ENCODING_CHUNKED ||
           (guint64)soup_message_headers_get_content_length(headers) > XPU_MAX_TEXT_BYTES)
    refuse(message, SOUP_STATUS_REQUEST_ENTITY_TOO_LARGE, "that is too long for a zones file.");
  else
    return;
  soup_message_body_set_accumulate(soup_server_message_get_request_body(message), FALSE);
}

static gboolean save(const Site *site, SoupServerMessage *message, GError **error)
{
  g_autoptr(GBytes) body = soup_message_body_flatten(soup_server_message_get_request_body(message));
  g_autofree char *name = g_filename_display_name(site->path);
  if (!zones_document_save(site->path, body, error))
    return FALSE;
  g_print("Saved %s\n", name);
  (void)fflush(stdout);
  return TRUE;
}

static void answer_zones(const Site *site, SoupServerMessage *message, gboolean saves)
{
  g_autoptr(GError) error = NULL;
  g_autofree char *json =
      !saves || save(site, message, &error) ? zones_document_load(site->path, &error) : NULL;
  if (json)
    respond(message, SOUP_STATUS_OK, "application/json", json, strlen(json));
  else if (g_error_matches(error, XPU_ERROR, XPU_ERROR_INVALID))
    refuse(message, SOUP_STATUS_BAD_REQUEST, error->message);
  else if (g_error_matches(error, XPU_ERROR, XPU_ERROR_BUSY))
    refuse(message, SOUP_STATUS_CONFLICT, error->message);
  else
    refuse(message, SOUP_STATUS_INTERNAL_SERVER_ERROR, error->message);
}

static void answer(SoupServer *server, SoupServerMessage *message, const char *path, GHashTable *query,
                   gpointer data)
{
  const Site *site = data;
  const struct {
    const char *name, *type, *body;
    gsize size;
  } files[] = {
      {"", "text/html; charset=utf-8", PAGE_HTML, strlen(PAGE_HTML)},
      {"page.css", "text/css", PAGE_CSS, strlen(PAGE_CSS)},
      {"page.js", "text/javascript", PAGE_JS, strlen(PAGE_JS)},
      {"frame.jpg", "image/jpeg", g_bytes_get_data(site->frame, NULL), g_bytes_get_size(site->frame)},
  };
  const char *method = soup_server_message_get_method(message), *name = path + site->prefix->len;
  if (g_str_equal(name, "zones") && (method == SOUP_METHOD_GET || method == SOUP_METHOD_PUT)) {
    answer_zones(site, message, method == SOUP_METHOD_PUT);
    return;
  }
  for (guint i = 0; i < G_N_ELEMENTS(files) && method == SOUP_METHOD_GET; i++)
    if (g_str_equal(name, files[i].name)) {
      respond(message, SOUP_STATUS_OK, files[i].type, files[i].body, files[i].size);
      return;
    }
  refuse(message, SOUP_STATUS_NOT_FOUND, "There is no such page.");
}

static gboolean quit(gpointer loop)
{
  g_main_loop_quit(loop);
  return G_SOURCE_CONTINUE;
}

gboolean zones_serve(GBytes *frame, const char *path, guint port, GError **error)
{
  guint8 token[TOKEN_BYTES];
  if (getrandom(token, sizeof token, 0) != sizeof token)
    return xpu_fail(error, XPU_ERROR_DEVICE, "there are no random numbers for the address: %s",
                    g_strerror(errno));
  g_autoptr(GString) prefix = g_string_new("/");
  for (gsize i = 0; i < sizeof token; i++)
    g_string_append_printf(prefix, "%02x", token[i]);
  Site site = {.prefix = g_string_append_c(prefix, '/'), .frame = frame, .path = path};

  g_autoptr(SoupServer) server = soup_server_new(NULL, NULL);
  soup_server_add_early_handler(server, NULL, admit, &site, NULL);
  soup_server_add_handler(server, NULL, answer, &site, NULL);
  if (!soup_server_listen_local(server, port, SOUP_SERVER_LISTEN_IPV4_ONLY, error)) {
    g_prefix_error(error, "the page cannot be served: ");
    return FALSE;
  }
  g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
  guint interrupt = g_unix_signal_add(SIGINT, quit, loop),
        termination = g_unix_signal_add(SIGTERM, quit, loop);
  GSList *addresses = soup_server_get_uris(server);
  g_print("Open http://127.0.0.1:%d%s in a browser. Ctrl+C ends this.\n", g_uri_get_port(addresses->data),
          prefix->str);
  (void)fflush(stdout);
  g_slist_free_full(addresses, (GDestroyNotify)g_uri_unref);
  g_main_loop_run(loop);
  g_source_remove(interrupt);
  g_source_remove(termination);
  soup_server_disconnect(server);
  return TRUE;
}
