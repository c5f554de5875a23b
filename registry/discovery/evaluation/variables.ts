/** CEL can name these variables. They are kept apart from the schema, so that workers need not load that. */
export const variables = {
  selector: ["identity", "labels"],
  byResources: ["component", "resource"],
  byComponents: ["component"],
  expression: ["components"],
};
