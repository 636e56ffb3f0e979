/* The disk cache when the disk, the process or its neighbours misbehave. */
#include "base/cache.h"
#include "base/maxima.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <gst/check/gstcheck.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

enum { BIG_BYTES = 200000 };

static char *folder, *key, *path;

static void set_up(void)
{
  folder = g_dir_make_tmp(NULL, NULL);
  key = xpu_cache_key("ab", "c", NULL);
  path = g_build_filename(folder, key, NULL);
  g_setenv("GST_XPU_CACHE_DIR", folder, TRUE);
}

static GPtrArray *list_files(void)
{
  GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  for (const char *name; (name = g_dir_read_name(listing));)
    g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
  return paths;
}

static guint count_files(void)
{
  g_autoptr(GPtrArray) paths = list_files();
  return paths->len;
}

static void tear_down(void)
{
  g_autoptr(GPtrArray) paths = list_files();
  for (guint i = 0; i < paths->len; i++)
    fail_unless(g_remove(paths->pdata[i]) == 0);
  fail_unless(g_remove(folder) == 0);
  g_free(folder);
  g_free(key);
  g_free(path);
}

static gboolean cache_has(const char *name, const char *content)
{
  g_autoptr(GBytes) entry = xpu_cache_load(name);
  fail_if(entry && strcmp(g_bytes_get_data(entry, NULL), content) != 0, "the cache gave other content");
  return entry != NULL;
}

static void store_big(char letter)
{
  g_autofree char *content = g_strnfill(BIG_BYTES, letter);
  xpu_cache_store(key, content, BIG_BYTES + 1);
}

GST_START_TEST(gives_only_what_was_stored)
{
  g_autofree char *other_key = xpu_cache_key("a", "bc", NULL), *entry = NULL;
  g_autofree char *other_path = g_build_filename(folder, other_key, NULL);
  gsize size;
  fail_if(cache_has(key, "content"));
  xpu_cache_store(key, "content", sizeof "content");
  fail_unless(cache_has(key, "content"));
  fail_unless(g_file_get_contents(path, &entry, &size, NULL));

  g_file_set_contents(other_path, entry, (gssize)size, NULL);
  fail_if(cache_has(other_key, "content"), "an entry was taken under another key");
  for (gsize i = 0; i < size; i++) {
    g_file_set_contents(path, entry, (gssize)i, NULL);
    fail_if(cache_has(key, "content"), "a truncated entry was taken");
    entry[i] ^= 1;
    g_file_set_contents(path, entry, (gssize)size, NULL);
    fail_if(cache_has(key, "content"), "an altered entry was taken");
    entry[i] ^= 1;
  }
  fail_unless(truncate(path, 1024 * XPU_GIB) == 0);
  fail_if(cache_has(key, "content"));
  fail_unless(g_remove(path) == 0 && mkfifo(path, 0600) == 0);
  fail_if(cache_has(key, "content"));
  xpu_cache_store(key, "again", sizeof "again");
  fail_unless(cache_has(key, "again"));

  g_setenv("GST_XPU_CACHE_DIR", path, TRUE); /* a file, so nothing can be stored */
  xpu_cache_store(key, "content", sizeof "content");
  fail_if(cache_has(key, "content"));
}
GST_END_TEST;

/* A write past the limit on a file's size fails as on a full disk, or kills the writer there and then. */
static int store_with_little_room(void (*on_overflow)(int))
{
  int status;
  pid_t writer = fork();
  if (!writer) {
    if (signal(SIGXFSZ, on_overflow) == SIG_ERR || setrlimit(RLIMIT_CORE, &(struct rlimit){0}) != 0 ||
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){BIG_BYTES / 2, BIG_BYTES / 2}) != 0)
      _exit(1);
    store_big('x');
    _exit(0);
  }
  fail_unless(waitpid(writer, &status, 0) == writer);
  return status;
}

GST_START_TEST(full_disk_leaves_nothing_behind)
{
  xpu_cache_store(key, "old", sizeof "old");
  fail_unless_equals_int(store_with_little_room(SIG_IGN), 0);
  fail_unless(cache_has(key, "old"));
  fail_unless_equals_int(count_files(), 1);
}
GST_END_TEST;

GST_START_TEST(killed_writer_spoils_nothing)
{
  xpu_cache_store(key, "old", sizeof "old");
  fail_unless_equals_int(WTERMSIG(store_with_little_room(SIG_DFL)), SIGXFSZ);
  fail_unless(cache_has(key, "old"));
  xpu_cache_store(key, "new", sizeof "new");
  fail_unless(cache_has(key, "new"));
}
GST_END_TEST;

static gboolean finds_a_whole_entry(void)
{
  g_autoptr(GBytes) entry = xpu_cache_load(key);
  const char *text = entry ? g_bytes_get_data(entry, NULL) : "";
  return strspn(text, (char[]){*text, 0}) == BIG_BYTES;
}

GST_START_TEST(racing_processes_always_find_a_whole_entry)
{
  enum { PROCESSES = 4, TURNS = 25 };
  for (int i = 0; i < PROCESSES; i++) {
    if (fork())
      continue;
    for (int turn = 0; turn < TURNS; turn++) {
      store_big((char)('a' + i));
      if (!finds_a_whole_entry())
        _exit(1);
    }
    _exit(0);
  }
  for (int i = 0, status; i < PROCESSES; i++)
    fail_unless(wait(&status) > 0 && status == 0);
  fail_unless_equals_int(count_files(), 1);
}
GST_END_TEST;

/* It takes no room on the disk. */
static char *add_sparse_file(const char *name, gint64 bytes, time_t used)
{
  char *file = g_build_filename(folder, name, NULL);
  fail_unless(g_file_set_contents(file, "", 0, NULL) && truncate(file, bytes) == 0 &&
              utime(file, &(struct utimbuf){used, used}) == 0);
  return file;
}

GST_START_TEST(least_recently_used_go_at_the_limit)
{
  xpu_cache_store(key, "in use", sizeof "in use");
  fail_unless(utime(path, &(struct utimbuf){1, 1}) == 0 && cache_has(key, "in use"));
  g_autofree char *torn = g_strconcat(key, ".aB3dE9", NULL), *tuned = xpu_cache_key("tuned", NULL);
  g_autofree char *leftover = add_sparse_file(torn, 1, 2), *note = add_sparse_file(tuned, 100, 2),
                  *foreign = add_sparse_file("notes.txt", XPU_GIB, 2);
  g_autoptr(GPtrArray) old = g_ptr_array_new_with_free_func(g_free);
  for (int i = 0; i < 8; i++) {
    g_autofree char *name = xpu_cache_key((char[]){(char)('0' + i), 0}, NULL);
    g_ptr_array_add(old, add_sparse_file(name, XPU_MAX_CACHE_BYTES / 4, 10 + i));
  }
  /* The folder is looked at again once this much has been written. */
  g_autofree char *name = xpu_cache_key("large", NULL), *large = g_malloc0(XPU_MAX_CACHE_ENTRY_BYTES);
  xpu_cache_store(name, large, XPU_MAX_CACHE_ENTRY_BYTES - 100);
  fail_unless(cache_has(name, "") && cache_has(key, "in use"));
  for (guint i = 0; i < old->len; i++)
    fail_unless_equals_int(g_file_test(old->pdata[i], G_FILE_TEST_EXISTS), i >= 5);
  fail_unless(g_file_test(foreign, G_FILE_TEST_EXISTS) && !g_file_test(leftover, G_FILE_TEST_EXISTS));
  fail_unless(g_file_test(note, G_FILE_TEST_EXISTS), "kernels have pushed out a result of tuning");
}
GST_END_TEST;

static Suite *cache_suite(void)
{
  Suite *suite = suite_create("cache");
  TCase *cases = tcase_create("cache");
  suite_add_tcase(suite, cases);
  tcase_add_checked_fixture(cases, set_up, tear_down);
  tcase_add_test(cases, gives_only_what_was_stored);
  tcase_add_test(cases, full_disk_leaves_nothing_behind);
  tcase_add_test(cases, killed_writer_spoils_nothing);
  tcase_add_test(cases, racing_processes_always_find_a_whole_entry);
  tcase_add_test(cases, least_recently_used_go_at_the_limit);
  return suite;
}

GST_CHECK_MAIN(cache)
