install_data('sidecard.bash', rename: 'sidecard', install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('_sidecard', install_dir: get_option('zsh_completion_dir'))
