#include "gstxpujsonfile.h"

#include "base/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A pipe mixes the long lines of two writers. */
static GMutex shared_lock;
static GMutex beginning_lock;

enum { WRITING = O_WRONLY | O_APPEND | O_CLOEXEC };

gboolean gst_xpu_json_file_open(GstXpuJsonFile *file, const char *location)
{
  /* Opened anew, a redirected standard output would be emptied, and written at two places. */
  int stream = g_str_equal(location, "/dev/stdout")   ? STDOUT_FILENO
               : g_str_equal(location, "/dev/stderr") ? STDERR_FILENO
                                                      : -1;
  file->shared = stream >= 0;
  file->has_begun = FALSE;
  file->fd = file->shared ? fcntl(stream, F_DUPFD_CLOEXEC, 0) : open(location, WRITING);
  if (file->fd < 0) {
    int cause = errno;
    g_autofree char *folder = g_path_get_dirname(location);
    errno = cause;
    if (cause != ENOENT || !*location || faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS) != 0)
      return FALSE;
  }
  file->location = g_canonicalize_filename(location, NULL);
  return TRUE;
}

/* Returns how much of the file is whole lines, or -1. */
static off_t measure_whole_lines(const char *location, off_t size)
{
  char block[4096];
  int fd = open(location, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return errno == EACCES ? size : -1; /* A log may be for writing only. */
  for (gboolean is_found = FALSE; size > 0 && !is_found;) {
    off_t start = MAX(size - (off_t)sizeof block, 0);
    if (pread(fd, block, size - start, start) != size - start) {
      size = -1;
      break;
    }
    while (size > start && !(is_found = block[size - start - 1] == '\n'))
      size--;
  }
  int cause = errno;
  close(fd);
  errno = cause;
  return size;
}

gboolean gst_xpu_json_file_begin(GstXpuJsonFile *file, gboolean append)
{
  struct stat status;
  file->has_begun = TRUE;
  if (file->fd < 0)
    file->fd = open(file->location, WRITING | O_CREAT, 0666);
  if (file->fd < 0 || fstat(file->fd, &status) != 0)
    return FALSE;
  if (file->shared || !S_ISREG(status.st_mode))
    return TRUE;
  /* Each writer keeps a shared lock, so one that cannot have the file to itself is not the first. */
  XPU_LOCKED(&beginning_lock);
  if (flock(file->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
    off_t kept = append ? measure_whole_lines(file->location, status.st_size) : 0;
    if (kept < 0 || (kept < status.st_size && ftruncate(file->fd, kept) != 0))
      return FALSE;
  }
  flock(file->fd, LOCK_SH | LOCK_NB);
  return TRUE;
}

/* Unless somebody else has written after them. */
static void take_back(int fd, off_t bytes)
{
  struct stat status;
  off_t end = lseek(fd, 0, SEEK_CUR);
  if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == end &&
      ftruncate(fd, end - bytes) == 0)
    lseek(fd, end - bytes, SEEK_SET);
}

/* Unbuffered, and in one call, so that a reader sees each line as its frame passes and a process that dies
 * holds none back. Returns 0 or an errno. */
static int write_whole(int fd, const char *line)
{
  for (gsize done = 0, length = strlen(line); done < length;) {
    gssize written = write(fd, line + done, length - done);
    int cause = errno;
    if (written >= 0) {
      done += written;
    } else if (cause == EAGAIN) {
      poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
    } else if (cause != EINTR) {
      take_back(fd, (off_t)done);
      return cause;
    }
  }
  return 0;
}

gboolean gst_xpu_json_file_write(const GstXpuJsonFile *file, const char *line)
{
  if (file->shared)
    g_mutex_lock(&shared_lock);
  int cause = write_whole(file->fd, line);
  if (file->shared)
    g_mutex_unlock(&shared_lock);
  errno = cause;
  return !cause;
}

gboolean gst_xpu_json_file_close(GstXpuJsonFile *file)
{
  int fd = file->fd;
  file->fd = -1;
  g_clear_pointer(&file->location, g_free);
  return fd < 0 || close(fd) == 0 || errno == EINTR;
}
