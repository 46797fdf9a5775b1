#!/bin/bash
# Runs `ocrserve` with the container's arguments.

# What the Ascend base image does in its own entry point and in root's .bashrc.
# It is a function so that the sourced scripts do not see our arguments.
load_ascend() {
    local root=/usr/local/Ascend jemalloc
    source "$root/ascend-toolkit/set_env.sh"
    local compiler=${ASCEND_TOOLKIT_HOME:-}/share/info/ascendnpu-ir/bin/set_env.sh
    [[ -f $compiler ]] && source "$compiler"
    source "$root/nnal/atb/set_env.sh" "--cxx_abi=${ATB_CXX_ABI:-1}"
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/lib
    jemalloc=/usr/lib/$(uname -m)-linux-gnu/libjemalloc.so.2
    [[ -f $jemalloc ]] && export LD_PRELOAD=$jemalloc${LD_PRELOAD:+:$LD_PRELOAD}
}

if [[ ${1:-} == download ]]; then
    export HF_HUB_OFFLINE=0 # The one command that may use the hub; it needs no device.
elif [[ -d /usr/local/Ascend/ascend-toolkit ]]; then
    load_ascend
fi

exec ocrserve "$@"
