export const similarScreen = () => "";
