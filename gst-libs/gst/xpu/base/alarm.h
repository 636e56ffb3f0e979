/* How a kernel says that a value has left the range of its type. */
#pragma once

#include <glib.h>

/* Each of these is a word that starts as 0, and is written only when the fault occurs,
 * so it can lie in the host's memory at no cost. */
typedef struct {
  guint32 half_overflowed, integer_overflowed;
} XpuAlarm;
