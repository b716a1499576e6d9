"""An agora-workbench server that takes its configuration from sidecard."""

import os
from pathlib import Path

from agora_workbench.code_execution import CodeExecutionServer, ServerConfig
from agora_workbench.code_execution.auth import create_noop_auth_config

config = ServerConfig.model_validate_json(Path(os.environ["SIDECARD_SERVER_CONFIG"]).read_text())

# This lets every local user run code. Use create_entra_auth_config() for anything but a trial.
CodeExecutionServer(config, auth_config=create_noop_auth_config()).main(default_host="127.0.0.1")
