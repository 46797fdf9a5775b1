#!/usr/bin/env bash
# Adds ocrserve and its user to a vLLM image.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
# Ascend's driver gives its devices to HwHiAiUser, 1000:1000 on a default host.
id=1000
home=/home/ocrserve

bash "$here/install_office.sh"

# A dependency that would replace the engine, or break a pin of the base image, fails the build.
PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore \
    python3 "$here/pip_install.py" --no-cache-dir "$here/../.."

install -m 755 "$here/entrypoint.sh" /usr/local/bin/ocrserve-entrypoint
install -m 755 "$here/healthcheck.py" /usr/local/bin/ocrserve-healthcheck

# Ascend's collective library fails for a user with no passwd entry. Some bases have one already.
getent group $id >/dev/null || groupadd --gid $id ocrserve
if owner=$(id --user --name $id 2>/dev/null); then
    usermod --home $home "$owner"
else
    useradd --uid $id --gid $id --home-dir $home --no-create-home ocrserve
fi

# Group 0 is the group of a container that is started under another user id.
install -d -o $id -g 0 -m 775 $home /data
install -d -m 755 /model
