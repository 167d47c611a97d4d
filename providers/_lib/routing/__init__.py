"""The provider registry, planner, executor and request pipeline."""
