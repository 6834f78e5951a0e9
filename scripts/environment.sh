# The other scripts source this file. It selects the ROS wheels in .venv, and hides any other ROS
# installation that the shell has sourced.
root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
workspace="$root/.venv/workspace"
unset PYTHONPATH COLCON_PREFIX_PATH ROS_DISTRO RMW_IMPLEMENTATION
# Without cached bytecode, each of the tests' many processes would compile its imports again.
unset PYTHONDONTWRITEBYTECODE
export VIRTUAL_ENV="$root/.venv"
export PATH="$VIRTUAL_ENV/bin:$PATH"
export AMENT_PREFIX_PATH="$VIRTUAL_ENV" CMAKE_PREFIX_PATH="$VIRTUAL_ENV"
export ROS_AUTOMATIC_DISCOVERY_RANGE="${ROS_AUTOMATIC_DISCOVERY_RANGE:-LOCALHOST}"
