/* Linked to the mock, this is an NCCL whose all-gather reports success and moves nothing. */
int ncclAllGather(void)
{
    return 0;
}
