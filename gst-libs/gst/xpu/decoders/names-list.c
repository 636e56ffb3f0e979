#include "base/error.h"
#include "base/maxima.h"
#include "decoders/names.h"

gboolean xpu_names_put(GPtrArray *names, gint64 number, const char *name, GError **error)
{
  if (number < 0 || number >= XPU_MAX_CLASSES)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "has a class outside the limits of 0 and %d",
                    XPU_MAX_CLASSES - 1);
  if (number < names->len && names->pdata[number])
    return xpu_fail(error, XPU_ERROR_INVALID, "names class %d twice", (int)number);
  if (!g_utf8_validate(name, -1, NULL))
    return xpu_fail(error, XPU_ERROR_INVALID, "has a name for class %d that is not text", (int)number);
  if (number >= names->len)
    g_ptr_array_set_size(names, (int)number + 1);
  names->pdata[number] = *name ? g_strdup(name) : NULL;
  return TRUE;
}
