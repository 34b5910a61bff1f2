type: knowledge_pipeline.KnowledgePipelineComponent

attributes:
  key_prefix: kb
