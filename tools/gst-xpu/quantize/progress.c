#include "progress.h"

#include <unistd.h>

static const char FULL_BAR[] = "##############################";
enum { BAR_WIDTH = sizeof FULL_BAR - 1, TITLE_WIDTH = 26, LINE_WIDTH = TITLE_WIDTH + BAR_WIDTH + 8 };

static void draw(const Progress *progress)
{
  double share = MIN((double)progress->done / MAX(progress->total, 1), 1);
  if (isatty(STDERR_FILENO))
    g_printerr("\r%-*s[%-*.*s] %3.0f %%", TITLE_WIDTH, progress->title, BAR_WIDTH, (int)(share * BAR_WIDTH),
               FULL_BAR, 100 * share);
}

Progress progress_start(const char *title, guint total)
{
  Progress progress = {.title = title, .total = total};
  draw(&progress);
  return progress;
}

void progress_step(Progress *progress)
{
  progress->done++;
  draw(progress);
}

void progress_end(Progress *progress)
{
  if (isatty(STDERR_FILENO))
    g_printerr("\r%*s\r", LINE_WIDTH, "");
}
