sources = files(
  'provisioner.cpp',
)
