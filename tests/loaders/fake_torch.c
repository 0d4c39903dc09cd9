/* Like PyTorch, it finds its own NCCL by a run path, and does not load with an older one. */
void ncclCommShrink(void);
int ncclGroupStart(void);

void (*const newer_function)(void) = ncclCommShrink;

int torch_nccl_version(void)
{
    return ncclGroupStart();
}
