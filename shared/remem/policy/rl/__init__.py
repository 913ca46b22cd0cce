"""The ReMem paper's agent as it trades. It runs on numpy alone; `remem_lab.rl` trains it."""
