/* clang-tidy reads this before each file. GLib writes six functions for every type that g_autoptr() can free,
 * and a third of the checks' time went on those. One does the same here. */
#if __has_include(<glib/gmacros.h>)
#define __GLIB_H_INSIDE__
#include <glib/gmacros.h>
#undef __GLIB_H_INSIDE__

#undef _GLIB_DEFINE_AUTOPTR_CLEANUP_FUNCS
#define _GLIB_DEFINE_AUTOPTR_CLEANUP_FUNCS(Type, Parent, cleanup)                                            \
  typedef Type *_GLIB_AUTOPTR_TYPENAME(Type);                                                                \
  typedef GList *_GLIB_AUTOPTR_LIST_TYPENAME(Type);                                                          \
  typedef GSList *_GLIB_AUTOPTR_SLIST_TYPENAME(Type);                                                        \
  typedef GQueue *_GLIB_AUTOPTR_QUEUE_TYPENAME(Type);                                                        \
  void _GLIB_AUTOPTR_CLEAR_FUNC_NAME(Type)(Type *), _GLIB_AUTOPTR_LIST_FUNC_NAME(Type)(GList **),            \
      _GLIB_AUTOPTR_SLIST_FUNC_NAME(Type)(GSList **), _GLIB_AUTOPTR_QUEUE_FUNC_NAME(Type)(GQueue **);        \
  G_GNUC_BEGIN_IGNORE_DEPRECATIONS                                                                           \
  static G_GNUC_UNUSED inline void _GLIB_AUTOPTR_FUNC_NAME(Type)(Type * *pointer)                            \
  {                                                                                                          \
    if (*pointer)                                                                                            \
      (cleanup)((Parent *)*pointer);                                                                         \
  }                                                                                                          \
  G_GNUC_END_IGNORE_DEPRECATIONS
#endif
