sources = files(
  'definition.cpp',
  'machine.cpp',
  'reconcile.cpp',
  'recovery.cpp',
  'reload.cpp',
  'room.cpp',
  'service.cpp',
  'unload.cpp',
)
