sources = files('provisioner.cpp')
