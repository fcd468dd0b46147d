"""The assistant skill's loop, tools, memory and documents."""
