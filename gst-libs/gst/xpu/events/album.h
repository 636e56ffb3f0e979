/* A folder of snapshots, of bounded size. Thread-safe, and shared by all in a process who open that folder.
 *
 * A file is deleted only if it has a name of our form and a comment that repeats that name, so a snapshot
 * that someone has renamed or replaced stays. */
#pragma once

#include "base/orientation.h"

typedef struct XpuAlbum XpuAlbum;

/* Makes the folder if need be. Errors name it. */
XpuAlbum *xpu_album_open(const char *path, GError **error);
void xpu_album_close(XpuAlbum *album);

/* Writes a JPEG, after deleting the oldest until all of them fit in @most_bytes. Returns its name, which is
 * made of the time and numbers alone. */
char *xpu_album_add(XpuAlbum *album, const guint8 *rgba, XpuSize size, guint64 track, guint64 most_bytes,
                    GError **error);
gboolean xpu_album_has(XpuAlbum *album, const char *name);
