AC_INIT([shift], [1])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
LT_INIT
AC_CHECK_FUNCS([memcpy no_such_function])
AC_CHECK_SIZEOF([long])
AC_CONFIG_HEADERS([found.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
