lib_LTLIBRARIES = libshift.la
libshift_la_SOURCES = shift.c
libshift_la_LDFLAGS = -no-undefined
bin_PROGRAMS = use
use_LDADD = libshift.la
