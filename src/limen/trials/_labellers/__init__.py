"""Questions for labellers, and the files of their tools: Label Studio, CVAT and MTurk."""
