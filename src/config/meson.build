sources = files(
  'unit_names.cpp',
)
