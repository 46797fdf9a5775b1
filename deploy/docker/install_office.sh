#!/usr/bin/env bash
# With OFFICE=true, installs LibreOffice. It comes from the base's own archive, or from APT_MIRROR,
# because it must be built against the base's C library.
set -euo pipefail

case ${OFFICE:-false} in
    false) exit 0 ;;
    true) ;;
    *) echo "The build argument OFFICE is true or false, not $OFFICE." >&2 && exit 1 ;;
esac

if [[ -n ${APT_MIRROR:-} ]]; then
    find /etc/apt -name 'sources.list' -o -name 'ubuntu.sources' -o -name 'debian.sources' |
        xargs --no-run-if-empty sed -i -E "s#https?://[^/ ]+#${APT_MIRROR%/}#"
fi

# The two fonts have the metrics of Calibri and Cambria, so that lines break as their authors saw.
packages=(libreoffice-writer libreoffice-calc libreoffice-impress libseccomp2
    fonts-crosextra-carlito fonts-crosextra-caladea)
export DEBIAN_FRONTEND=noninteractive
if ! { apt-get update && apt-get install --yes --no-install-recommends "${packages[@]}"; }; then
    echo "OFFICE=true needs a Debian or Ubuntu base and its archive:" \
        "choose such a base, or give a mirror as the build argument APT_MIRROR." >&2
    exit 1
fi
apt-get clean
