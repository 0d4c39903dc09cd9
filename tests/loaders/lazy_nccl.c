/* Linked to the stand-in, this is an NCCL whose all-gather reports success and moves nothing. */
int ncclAllGather(void)
{
    return 0;
}
