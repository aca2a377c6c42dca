project('shift', 'c', default_options: ['buildtype=release'])
compiler = meson.get_compiler('c')
found = configuration_data({
  'LINKER': compiler.get_linker_id(),
  'COMPILER': compiler.get_id(),
  'HAVE_MEMCPY': compiler.has_function('memcpy'),
})
configure_file(output: 'found.h', configuration: found)
executable('use', 'use.c', link_with: shared_library('shift', 'shift.c'))
