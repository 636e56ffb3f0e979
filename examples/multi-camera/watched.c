#include "watched.h"

/* A zero byte would hide the rest of the file. It becomes one that is no UTF-8, which a reader refuses. */
static void make_text(char *bytes, gsize size)
{
  for (gsize i = 0; i < size; i++)
    if (!bytes[i])
      bytes[i] = '\xff';
}

gboolean watched_look(Watched *file)
{
  g_autofree char *before = g_steal_pointer(&file->seen);
  g_clear_error(&file->error);
  gsize size;
  if (file->path && g_file_get_contents(file->path, &file->seen, &size, &file->error))
    make_text(file->seen, size);
  return g_strcmp0(before, file->seen) == 0;
}

gboolean watched_is_news(const Watched *file)
{
  return g_strcmp0(file->seen, file->handled) != 0;
}

void watched_mark_handled(Watched *file)
{
  g_free(file->handled);
  file->handled = g_strdup(file->seen);
}

void watched_clear(Watched *file)
{
  g_free(file->path);
  g_free(file->seen);
  g_free(file->handled);
  g_clear_error(&file->error);
}
