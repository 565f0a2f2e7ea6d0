"""What an assistant may see and do. It is less than the person whose login it uses may."""
