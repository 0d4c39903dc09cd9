#!/bin/bash
# A rank gets the variables that torchrun would give it.
# shellcheck disable=SC2016 # the ranks expand their own variables
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"

test_one_host_is_one_node() {
    LD_LIBRARY_PATH=$mock MOCK_GPUS=1 NODE_RANK=7 run 0 -np 2 sh -c 'echo $LOCAL_RANK/$LOCAL_WORLD_SIZE \
        $GROUP_RANK $NODE_RANK/$GROUP_WORLD_SIZE $ROLE_NAME $ROLE_RANK/$ROLE_WORLD_SIZE $MASTER_ADDR \
        $TORCHELASTIC_RESTART_COUNT/$TORCHELASTIC_MAX_RESTARTS
        ! env | grep -e ^JAX_ -e ^XLA_ -e ^TORCHELASTIC_USE_'
    printed "0/2 0 0/1 default 0/2 127.0.0.1 0/0" "1/2 0 0/1 default 1/2 127.0.0.1 0/0"
}

test_the_port_can_be_bound_with_no_options() {
    command -v python3 >/dev/null || skip "there is no python3"
    run 0 -np 1 python3 -c 'import os, socket; socket.socket().bind(("", int(os.environ["MASTER_PORT"])))'
}

test_what_the_user_has_set_stays() {
    MASTER_PORT=1234 run 0 -np 1 -x TORCHELASTIC_RUN_ID=mine sh -c 'echo $MASTER_ADDR $MASTER_PORT $TORCHELASTIC_RUN_ID'
    printed "127.0.0.1 1234 mine"
    MASTER_ADDR=there MASTER_PORT='' run 0 -np 1 sh -c 'echo $MASTER_ADDR ${#MASTER_PORT}'
    printed "there 5"
}

# The inner jobs all run at once.
test_nested_jobs_have_ports_and_names_of_their_own() {
    export show='echo $MASTER_PORT >>ports; echo $TORCHELASTIC_RUN_ID >>names
        until [ $(wc -l <ports) = 6 ]; do sleep 0.1; done'
    run 0 -np 2 sh -c '"$0" --launcher none -np 2 sh -c "$show" & sh -c "$show"; wait $!' "${gpurun[0]}"
    for file in ports names; do
        [[ $(sort $file | uniq -c | awk '{ printf $1 }') == 222 ]] || fail "the $file are $(<$file)"
    done
}

test_a_rank_may_choose_the_port_of_a_nested_job() {
    run 0 -np 1 env MASTER_PORT=1234 "${gpurun[0]}" --launcher none -np 1 printenv MASTER_PORT
    printed 1234
}

test_a_job_within_torchrun_leaves_the_agents_store_alone() {
    TORCHELASTIC_USE_AGENT_STORE=True MASTER_ADDR=agent MASTER_PORT=1234 \
        run 0 -np 1 sh -c 'echo $MASTER_ADDR ${#MASTER_PORT} $TORCHELASTIC_USE_AGENT_STORE'
    printed "127.0.0.1 5"
}

run_tests 2
