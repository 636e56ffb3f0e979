/* Preloaded, it shows the files under $FAKE_SYSFS in place of those in which NPUs are looked for. */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static const char *move(const char *path, char moved[PATH_MAX])
{
  static const char *const FOLDERS[] = {"/sys/bus/pci/", "/sys/class/misc/", "/sys/devices/soc0/",
                                        "/proc/self/fdinfo"};
  const char *root = getenv("FAKE_SYSFS");
  for (size_t i = 0; root && i < sizeof FOLDERS / sizeof *FOLDERS; i++)
    if (!strncmp(path, FOLDERS[i], strlen(FOLDERS[i])) && snprintf(moved, PATH_MAX, "%s%s", root, path) > 0)
      return moved;
  return path;
}

/* GLib's name for open(). */
int open64(const char *path, int flags, ...)
{
  char moved[PATH_MAX];
  va_list args;
  va_start(args, flags);
  mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
  va_end(args);
  return REAL(open64)(move(path, moved), flags, mode);
}

DIR *opendir(const char *path)
{
  char moved[PATH_MAX];
  return REAL(opendir)(move(path, moved));
}
