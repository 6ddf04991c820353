"""FlowEval, which measures whether a video's camera followed a path or a reference video."""
